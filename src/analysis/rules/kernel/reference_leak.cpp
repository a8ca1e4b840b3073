#include <fmt/core.h>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "analysis/support/fate.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

class ReferenceLeak : public Rule {
 public:
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    std::map<ObjectId, const CallEntered*> blocking;
    for (const auto& [thread, calls] : ledger.open_calls()) {
      if (ledger.now() - calls.back().since < ledger.session().start.hang_after) continue;
      for (const Object* reference : references_awaited(calls.back(), ledger))
        blocking[reference->id] = &calls.back();
    }
    const auto leaked = ledger.objects_where([&](const Object& object) {
      return is_reference(object.resource) && !ledger.may_have_lost_release(object) &&
             (blocking.contains(object.id) || ledger.owner_unloaded(object) ||
              ledger.device(object.device).freed);
    });
    for (const Group& group : group_by_site(leaked, ledger))
      findings.push_back(describe(group, blocking[group.front()->id], ledger));
  }

 private:
  // A module may hand its GID reference to the core, which drops it unseen. The entry's count shows that only
  // if nothing else holds the entry.
  static bool may_be_anothers(const Object& reference, const Ledger& ledger) {
    return reference.resource == Resource::gid &&
           std::ranges::any_of(ledger.objects(), [&](const auto& entry) {
             const Object& object = entry.second;
             return object.device == reference.device && ledger.owner_name(object) != "ib_core" &&
                    object.cm_state != CmState::listening &&
                    (object.resource == Resource::qp || object.resource == Resource::ah ||
                     object.resource == Resource::cm_id);
           });
  }

  static Finding describe(const Group& group, const CallEntered* removal, const Ledger& ledger) {
    const Object& reference = *group.front();
    Finding finding = finding_about(Severity::error, group, ledger);
    finding.stacks.front().caption = "taken in";
    const bool is_device = reference.resource == Resource::device;
    finding.message =
        fmt::format("{} never put {} on {}{}", finding.owner, counted(finding.count, "reference"),
                    is_device ? "" : "a GID of ", join(finding.devices, ", "));
    const auto prove = [&](std::string proof, std::string text) {
      finding.details.emplace_back("proof", std::move(proof));
      finding.explanation.push_back(std::move(text));
    };
    if (removal != nullptr) {
      const Time blocked = ledger.now() - removal->since;
      prove("removal-blocked", fmt::format("the device's removal has waited for its last reference for {}",
                                           duration_text(blocked)));
      finding.details.emplace_back("blocked_seconds", seconds(blocked));
      add_stack(finding, "detected", "the removal is blocked in", removal->stack, ledger);
      finding.is_urgent = true;
    } else if (ledger.owner_unloaded(reference)) {
      prove("module-unloaded", is_device
                                   ? "the module was unloaded with it, so removing the device will hang"
                                   : "the module was unloaded with it, so the entry can never be freed");
    } else {
      prove("device-removed", "it was still held when the device was freed");
    }
    finding.hint = missing_release_hint(Siblings::unknown, info(reference.resource).kernel_release, finding);
    if (may_be_anothers(reference, ledger)) {
      finding.severity = Severity::note;
      finding.hint =
          "other objects may hold that GID, and the core may have put this reference; end them to be sure";
    }
    return finding;
  }
};

}  // namespace

const RuleEntry reference_leak_rule{
    .id = "reference-leak",
    .levels = "error, note",
    .summary = "A reference on a device or a GID was never put",
    .fires =
        "A module has taken a reference on a device or a GID table entry, and the kernel's count still "
        "includes "
        "it when the module is unloaded, when the device is freed, or when the device's removal has waited "
        "for "
        "its last reference for --hang-after. It then replaces `stuck-teardown`. For a GID that QPs, AHs or "
        "cm_ids may hold too, it is a note.",
    .spares =
        "References that the core or another module has put on the taker's behalf, and a removal that is "
        "still waiting for a client.",
    .in_kernel = make_rule<ReferenceLeak>,
    .blame = 11,
    .explains = {{Symptom::leftovers, 4}, {Symptom::blocked, 3}},
};

}  // namespace rdmasan
