#include <fmt/core.h>

#include "analysis/support/evidence.hpp"
#include "analysis/support/misuses.hpp"

namespace rdmasan {
namespace {

class UseAfterDestroy : public Misuses {
  bool covers(Misuse misuse) const override { return misuse != Misuse::inherited; }

  bool describe(Finding& finding, const HandleMisused& event, const std::string& verb,
                const std::string& /*process*/, const Ledger& ledger) const override {
    // A destroy that is refused leaves the object as good as before.
    if (event.misuse == Misuse::being_destroyed && ledger.refusals().contains(event.object)) return false;
    const ResourceInfo& kind = info(event.resource);
    finding.rule = "use-after-destroy";
    if (event.misuse == Misuse::null) {
      finding.message = fmt::format("{} gave {} a null {}", owner_text(finding), verb, kind.noun);
      finding.hint =
          "a create failed unchecked, or a destroy cleared the pointer, as rdma_destroy_qp does to id->qp";
    } else {
      const bool overlaps = event.misuse == Misuse::being_destroyed;
      finding.message = fmt::format("{} gave {} {} that {}", owner_text(finding), verb, one(event.resource),
                                    overlaps ? "another thread was destroying" : "had been destroyed");
      const Stack& destroyed = ledger.names().stack(event.destroyed);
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

extern const RuleEntry use_after_destroy_rule{
    .id = "use-after-destroy",
    .where = "user",
    .levels = "error",
    .summary = "A verb got a null or destroyed handle",
    .fires =
        "A verb, a second destroy included, gets NULL, a destroyed handle, or one that another thread is "
        "destroying.",
    .spares =
        "Handles from direct verbs, a new object at an old address, and a thread that finishes with an event "
        "while the destroy waits for it.",
    .make = make_rule<UseAfterDestroy>};

}  // namespace rdmasan
