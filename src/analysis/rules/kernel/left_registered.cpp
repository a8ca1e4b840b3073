#include <fmt/core.h>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"

namespace rdmasan {
namespace {

class LeftRegistered : public Rule {
 public:
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    const auto left = ledger.objects_where([&](const Object& object) {
      const auto unloaded = is_registration(object.resource) ? ledger.owner_unloaded(object) : std::nullopt;
      if (!unloaded || ledger.lost_events_between(object.created, *unloaded)) return false;
      // Only its device knows of an event handler.
      return object.resource != Resource::event_handler ||
             ledger.device(object.device).freed.value_or(*unloaded) >= *unloaded;
    });
    for (const Group& group : group_by_site(left, ledger)) findings.push_back(describe(group, ledger));
  }

 private:
  static std::string_view next_call(Resource resource) {
    switch (resource) {
      case Resource::event_handler: return "the device's next event, such as a new IP address,";
      case Resource::client: return "the next device to come or go";
      case Resource::mad_agent: return "the next MAD for it";
      default: return "the next connection message for it";
    }
  }

  static Finding describe(const Group& group, const Ledger& ledger) {
    Finding finding = finding_about(Severity::error, group, ledger);
    finding.is_urgent = true;
    finding.stacks.front().caption = "registered in";
    finding.message = fmt::format("{} was unloaded, and left {}", finding.owner, objects_text(finding));
    finding.explanation.push_back(
        fmt::format("{} will make the kernel jump into code that is gone; only a reboot is safe",
                    next_call(finding.resource)));
    const Siblings siblings =
        add_site_siblings(finding, *group.front(), ledger) ? Siblings::of_site : Siblings::unknown;
    finding.hint = missing_release_hint(siblings, info(finding.resource).kernel_release, finding);
    return finding;
  }
};

}  // namespace

const RuleEntry left_registered_rule{
    .id = "left-registered",
    .levels = "error",
    .summary = "The RDMA core can still call a module that is gone",
    .fires =
        "A module is unloaded, or its init fails, while an event handler, a client, a MAD agent or an ib_cm "
        "id "
        "still has a callback in it. That includes ib_cm's listeners. The finding is printed at the unload. "
        "An rdma_cm id or listener is a `leak`, which gives the same warning of a crash.",
    .spares = "Whatever a loaded module keeps registered, and an event handler whose device went first.",
    .in_kernel = make_rule<LeftRegistered>,
    .blame = 10,
};

}  // namespace rdmasan
