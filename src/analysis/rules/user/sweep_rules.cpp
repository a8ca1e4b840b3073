// These findings come from comparing whole runs, which `sweep` does, so they have no Rule.
#include "analysis/engine/rule.hpp"

namespace rdmasan {

extern const RuleEntry hang_rule{
    .id = "hang",
    .where = "sweep",
    .levels = "warning",
    .summary = "The program did not end on an error path",
    .fires = "With one call failed, the program outlasts --run-timeout. It may only be waiting for its peer.",
    .spares = "A hang that `unacked-event` or `stuck-teardown` explains."};

extern const RuleEntry error_exit_rule{.id = "error-exit",
                                       .where = "sweep",
                                       .levels = "note",
                                       .summary = "The program gave up on an error path",
                                       .fires =
                                           "With one call failed, the program exits with an error. What it "
                                           "leaves to the kernel is counted, and is no leak.",
                                       .spares = "A program that carries on."};

}  // namespace rdmasan
