#include <fmt/core.h>

#include <cstring>

#include "rules/evidence.hpp"
#include "rules/rule.hpp"

namespace rdmasan {
namespace {

class DestroyBusy : public Rule {
 public:
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    std::vector<const Object*> refused;
    for (const auto& [id, refusal] : ledger.refusals()) {
      const Object* object = ledger.find(id);
      // uverbs tries again when the process closes the device.
      if (object->has(trait::of_process) || ledger.lost_events_between(refusal.time, ledger.now())) continue;
      refused.push_back(object);
    }
    for (const Group& group : group_by_site(refused)) findings.push_back(describe(group, ledger));
  }

 private:
  static Finding describe(const Group& group, const Ledger& ledger) {
    const Refusal& refusal = ledger.refusals().at(group.front()->id);
    Finding finding = finding_about("destroy-busy", Severity::error, group, ledger);
    finding.message = fmt::format("{} could not destroy {}", owner_text(finding), objects_text(finding));
    finding.figures.emplace_back("errno", std::int64_t{refusal.error});
    finding.explanation.push_back(fmt::format("the destroy was refused ({}) and never succeeded afterwards",
                                              std::strerror(refusal.error)));
    add_stack(finding, "detected", "refused in", refusal.stack, ledger);

    std::vector<const Object*> holders;
    holders.reserve(refusal.holders.size());
    for (const Object& holder : refusal.holders) holders.push_back(&holder);
    const std::string held_by = add_holders(finding, holders, ledger);
    finding.hint = holders.empty() ? "no child that rdmasan knows of held it, so check what else refers to it"
                                   : fmt::format("release its {} first", held_by);
    return finding;
  }
};

}  // namespace

extern const RuleEntry destroy_busy_rule{
    .id = "destroy-busy",
    .where = "kernel",
    .levels = "error",
    .summary = "A destroy was refused and never succeeded",
    .fires =
        "A destroy call fails, or ib_free_cq returns without freeing, and the object is never destroyed "
        "afterwards. "
        "The finding names the children that held it, and takes the place of its `leak`.",
    .spares = "A refusal that is followed by a destroy that succeeds.",
    .make = make_rule<DestroyBusy>};

}  // namespace rdmasan
