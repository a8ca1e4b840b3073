#include "model/rules.hpp"

namespace rdmasan {

std::unique_ptr<Rule> make_kernel_use_after_destroy();  // ../kernel/use_after_destroy.cpp
std::unique_ptr<Rule> make_user_use_after_destroy();    // ../user/use_after_destroy.cpp

const RuleEntry use_after_destroy_rule{
    .id = "use-after-destroy",
    .levels = "error",
    .summary = "A verb got a null or destroyed handle",
    .fires =
        "In a program, a verb gets NULL, a destroyed handle, or a handle that another thread is destroying. "
        "In "
        "the kernel, a module posts to a QP that it has destroyed. A second destroy counts in both.",
    .spares =
        "Handles from unknown calls, a new object at an old address, and a thread that finishes with an "
        "event while the destroy waits for it.",
    .in_kernel = make_kernel_use_after_destroy,
    .in_user = make_user_use_after_destroy,
};

}  // namespace rdmasan
