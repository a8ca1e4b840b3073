#include <fmt/core.h>

#include "analysis/support/evidence.hpp"
#include "analysis/support/misuses.hpp"

namespace rdmasan {
namespace {

class UseAfterDestroy : public Misuses {
  bool covers(Misuse misuse) const override { return misuse != Misuse::inherited; }

  bool describe(Finding& finding, const HandleMisused& event, const std::string& verb,
                const std::string& /*process*/, const Ledger& ledger) const override {
    // If the other thread's destroy was refused, the handle was valid all along.
    if (event.misuse == Misuse::being_destroyed && ledger.refusals().contains(event.object)) return false;
    const ResourceInfo& kind = info(event.resource);
    if (event.misuse == Misuse::null) {
      finding.message = fmt::format("{} gave {} a null {}", owner_text(finding), verb, kind.noun);
      finding.hint =
          "a create failed unchecked, or a destroy cleared the pointer, as rdma_destroy_qp does to id->qp";
    } else {
      const bool overlaps = event.misuse == Misuse::being_destroyed;
      finding.message = fmt::format("{} gave {} {} that {}", owner_text(finding), verb, one(event.resource),
                                    overlaps ? "another thread was destroying" : "had been destroyed");
      const Stack& destroyed = ledger.stack(event.destroyed);
      finding.hint = !destroyed.empty() && destroyed.front().function == verb
                         ? "destroy it on only one of these paths, or clear the pointer after the first"
                         : "stop every user of the handle, in every thread, before destroying it";
    }
    if (event.destroyed != StackId::none) {
      add_stack(finding, "destroyed",
                event.misuse == Misuse::null ? fmt::format("the last {} was destroyed in", kind.short_noun)
                                             : "destroyed in",
                event.destroyed, ledger);
    }
    return true;
  }
};

}  // namespace

const RuleEntry use_after_destroy_rule{
    .id = "use-after-destroy",
    .levels = "error",
    .summary = "A verb got a null or destroyed handle",
    .fires =
        "A verb gets NULL, a destroyed handle, or a handle that another thread is destroying. A second "
        "destroy counts too.",
    .spares =
        "Handles from direct verbs, a new object at an old address, and a thread that finishes with an "
        "event while the destroy waits for it.",
    .in_user = make_rule<UseAfterDestroy>,
};

}  // namespace rdmasan
