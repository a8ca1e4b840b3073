// A sweep makes these findings by comparing whole runs, in src/sweep.
#include "model/rules.hpp"

namespace rdmasan {

const RuleEntry error_exit_rule{
    .id = "error-exit",
    .levels = "note",
    .summary = "The program gave up on an error path",
    .fires =
        "With one call failed, the program exits with an error. The note counts the objects that it leaves "
        "to the kernel, which are not leaks.",
    .spares = "A program that carries on.",
    .elsewhere = "sweep",
};

}  // namespace rdmasan
