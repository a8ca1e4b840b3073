#include "model/rules.hpp"

namespace rdmasan {

std::unique_ptr<Rule> make_kernel_leak();  // ../kernel/leak.cpp
std::unique_ptr<Rule> make_user_leak();    // ../user/leak.cpp

const RuleEntry leak_rule{
    .id = "leak",
    .levels = "error, warning, note",
    .summary = "A resource was never released",
    .fires =
        "In the kernel, an object outlives its device or its owner's module, or an rw context outlives its "
        "QP. After settling, and with no release pending, the rule also fires for a QP whose cm_id is gone, "
        "and for an object that was made for a connection when its owner has none left on that device. In a "
        "program, it is an error when ibv_close_device orphans an object, or when an object is alive at "
        "exit 0 although a teardown passed it over or its site kept more and more. It is a warning if the "
        "program attempted no teardown, and a note at a failing exit or for an open context with one PD from "
        "each site.",
    .spares =
        "Pool CQs, per-device objects and listeners, until their device or module goes; a PD or CQ that is "
        "kept from one connection to the next; under `watch`, the objects of user processes; librdmacm's "
        "own objects; imported objects; a process that is killed or execs; and any object whose release may "
        "be among lost events.",
    .in_kernel = make_kernel_leak,
    .in_user = make_user_leak,
    .blame = 8,
    .explains = {{Symptom::leftovers, 3}, {Symptom::teardown, 3}, {Symptom::blocked, 1}},
    .is_about_leftovers = true,
};

}  // namespace rdmasan
