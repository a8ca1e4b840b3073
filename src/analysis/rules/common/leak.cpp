#include <fmt/core.h>

#include <algorithm>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "analysis/support/fate.hpp"
#include "analysis/support/left_behind.hpp"

namespace rdmasan {
namespace {

class Leak : public Rule {
 public:
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    if (ledger.session().start.space == Space::user) return find_left_behind(ledger, findings);
    std::vector<const Object*> leaked;
    std::map<ObjectId, std::vector<const Object*>> copies;
    for (const auto& [id, object] : ledger.objects()) {
      if (!is_leak(fate_of(object, ledger), ledger)) continue;
      // A listener on every address has a copy for each device, which the core makes and releases with it.
      const Object* listener =
          object.cm_state == CmState::listening ? ledger.parent(object, Resource::cm_id) : nullptr;
      const bool is_copy = listener != nullptr && is_leak(fate_of(*listener, ledger), ledger);
      (is_copy ? copies[listener->id] : leaked).push_back(&object);
    }
    for (const Group& group : group_by_site(leaked, ledger)) {
      Finding& finding = findings.emplace_back(describe(group, ledger));
      for (const Object* listener : group) {
        for (const Object* copy : copies[listener->id]) finding.objects.push_back(copy->id);
      }
    }
  }

 private:
  static Finding describe(const Group& group, const Ledger& ledger) {
    Finding finding = finding_about("leak", Severity::error, group, ledger);
    finding.message = fmt::format("{} never freed {}", owner_text(finding), objects_text(finding));

    const Object& object = *group.front();
    const std::string_view it = group.size() == 1 ? "it" : "the first";
    const auto after_birth = [&](Time time) {
      if (object.has(trait::preexisting)) return std::string();
      return fmt::format(", {} after it was made", duration_text(time - object.created));
    };
    const auto prove = [&](std::string_view proof, std::string text) {
      finding.details.emplace_back("proof", std::string(proof));
      finding.explanation.push_back(std::move(text));
    };
    const Fate fate = fate_of(object, ledger);
    if (fate == Fate::outlived_qp) {
      prove("qp-destroyed", fmt::format("{} was still alive when its QP was destroyed", it));
    } else if (const auto freed = ledger.device(object.device).freed) {
      prove("device-removed",
            fmt::format("{} was still alive when the device was removed{}", it, after_birth(*freed)));
    } else if (const auto unloaded = ledger.owner_unloaded(object)) {
      prove("module-unloaded", fmt::format("{} was still alive when {} was unloaded{}", it, finding.owner,
                                           after_birth(*unloaded)));
    } else {
      const std::string idle = duration_text(ledger.session().settled.value_or(ledger.now()) -
                                             ledger.connections().tenancy(object).last_release);
      if (fate == Fate::outlived_cm_id) {
        prove("cm-id-destroyed",
              fmt::format("its connection's cm_id is gone, and {} has released nothing for {}", finding.owner,
                          idle));
      } else {
        prove("no-connection-left",
              fmt::format("{} has no connection left on that device, and has released nothing for {}",
                          finding.owner, idle));
      }
    }

    const std::string_view release = info(object.resource).kernel_release;
    finding.hint = missing_release_hint(add_siblings(finding, group, ledger), release, finding);
    if (object.shared)
      finding.hint =
          fmt::format("several connections used it, so call {} only once the last is gone", release);
    return finding;
  }
};

}  // namespace

extern const RuleEntry leak_rule{
    .id = "leak",
    .where = "kernel, user",
    .levels = "error, warning",
    .summary = "A resource was never released",
    .fires =
        "In the kernel: an object outlives its device or its owner's module. Or, after settling and with no "
        "release pending, it is a QP whose cm_id is gone, or it was made for a connection and its owner has "
        "none left on that device. In user space: it is orphaned by ibv_close_device, or left at exit 0 "
        "although a teardown passed it over, or its site kept more and more. With no teardown attempted it "
        "is a warning; at a failing exit, or for an open context with one PD, a note.",
    .spares =
        "Pool CQs, per-device objects and listeners until their device or module goes; a PD or CQ that is "
        "kept from one connection to the next; librdmacm's own objects; imported objects; a process that is "
        "killed or execs; any object whose release may be among lost events.",
    .make = make_rule<Leak>};

}  // namespace rdmasan
