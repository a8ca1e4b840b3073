#include "model/rules.hpp"

namespace rdmasan {

std::unique_ptr<Rule> make_kernel_undrained_qp();  // ../kernel/undrained_qp.cpp
std::unique_ptr<Rule> make_user_undrained_qp();    // ../user/undrained_qp.cpp

const RuleEntry undrained_qp_rule{
    .id = "undrained-qp",
    .levels = "error, warning, note",
    .summary = "Work requests were lost with their QP",
    .fires =
        "In the kernel, a QP in the error state has receives outstanding, and none has been polled for half "
        "of "
        "--hang-after. Or it is destroyed with work that its owner still expects, or with receives whose "
        "memory "
        "is then lost; that is an error once the memory outlives the module. In a program, a QP is "
        "destroyed or reset with signaled sends uncollected and its CQ is used again, or a completion names "
        "it after its destroy. Unpolled flushes alone are a note there. The finding counts the posted, "
        "completed, flushed and outstanding requests.",
    .spares =
        "Receives that their owner frees itself after a destroy, SRQs, the MAD layer, unsignaled sends, "
        "queues "
        "that ib_drain_qp has drained, and a program that tears down the CQ as well.",
    .in_kernel = make_kernel_undrained_qp,
    .in_user = make_user_undrained_qp,
    .blame = 3,
    .is_about_leftovers = true,
};

}  // namespace rdmasan
