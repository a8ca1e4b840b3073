#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {
namespace {

class DestroyBusy : public Rule {
 public:
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    const auto holders = ledger.holders_of_refused();
    std::vector<const Object*> refused;
    for (const auto& [id, refusal] : ledger.refusals()) {
      const Object* object = ledger.find(id);
      if (is_final(*object, refusal, holders.at(id), ledger)) refused.push_back(object);
    }
    for (const Group& group : group_by_site(refused, ledger))
      findings.push_back(describe(group, holders.at(group.front()->id), ledger));
  }

 private:
  static bool is_final(const Object& object, const Refusal& refusal, const Group& holders,
                       const Ledger& ledger) {
    // uverbs tries again when the process closes the device.
    if (object.domain() == Domain::uverbs) return false;
    if (ledger.lost_events_between(refusal.time, std::max(refusal.time, ledger.last_chance(object)),
                                   object.process))
      return false;
    const Process* process = ledger.process(object.process);
    // EIO after the device was removed is not the program's fault.
    if (process != nullptr && refusal.error != EBUSY) return false;
    // If a leaked object keeps librdmacm from freeing its shared PD, the leak is the finding.
    const auto is_alive = [&](const Object* holder) { return ledger.find(holder->id) != nullptr; };
    if (is_verbs_library(ledger.owner_name(object)) && std::ranges::any_of(holders, is_alive)) return false;
    // The owner may still retry, until it ends or until --hang-after has passed.
    const bool is_over =
        process == nullptr
            ? ledger.session().settled || ledger.device(object.device).freed || ledger.owner_unloaded(object)
            : ledger.closed_context(object.context) != nullptr ||
                  (process->end && process->end->how != ProcessEnd::killed);
    const Time end = ledger.ran_until(object.process);
    return is_over || end - refusal.time >= ledger.session().start.hang_after;
  }

  static Finding describe(const Group& group, const Group& holders, const Ledger& ledger) {
    const Refusal& refusal = ledger.refusals().at(group.front()->id);
    Finding finding = finding_about(Severity::error, group, ledger);
    finding.message = fmt::format("{} could not destroy {}", owner_text(finding), objects_text(finding));
    finding.moment = refusal.time;
    finding.details.emplace_back("errno", std::int64_t{refusal.error});
    finding.explanation.push_back(fmt::format("the destroy was refused ({}) and never succeeded afterwards",
                                              std::strerror(refusal.error)));
    add_stack(finding, "detected", "refused in", refusal.stack, ledger);

    const std::string held_by = add_holders(finding, holders, "held by", ledger);
    finding.hint = holders.empty() ? "no child that rdmasan knows of held it, so check what else refers to it"
                                   : fmt::format("release its {} first", held_by);
    return finding;
  }
};

}  // namespace

const RuleEntry destroy_busy_rule{
    .id = "destroy-busy",
    .levels = "error",
    .summary = "A destroy was refused and never succeeded",
    .fires =
        "A destroy call fails, or ib_free_cq returns without freeing, and the object is never destroyed "
        "afterwards. The finding names the children that held the object, and replaces its `leak`.",
    .spares =
        "A refusal that is followed by a destroy that succeeds. In a program, any error other than EBUSY.",
    .in_kernel = make_rule<DestroyBusy>,
    .in_user = make_rule<DestroyBusy>,
    .blame = 2,
    .explains = {{Symptom::leftovers, 2}, {Symptom::teardown, 4}},
    .is_about_leftovers = true,
};

}  // namespace rdmasan
