// A sweep makes these findings by comparing whole runs, in src/sweep.
#include "model/rules.hpp"

namespace rdmasan {

const RuleEntry hang_rule{
    .id = "hang",
    .levels = "warning",
    .summary = "The program did not end on an error path",
    .fires =
        "With one call failed, the program runs for longer than --run-timeout. It may only be waiting for "
        "its peer. In a kernel sweep, the modules cannot be unloaded afterwards, or the guest hangs.",
    .spares = "A hang that `unacked-event` or `stuck-teardown` explains.",
    .elsewhere = "sweep",
};

}  // namespace rdmasan
