// The check of `use-after-destroy` in a program. The descriptor is in ../common/use_after_destroy.cpp.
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

std::unique_ptr<Rule> make_user_use_after_destroy() { return make_rule<UseAfterDestroy>(); }

}  // namespace rdmasan
