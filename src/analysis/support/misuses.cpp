#include "analysis/support/misuses.hpp"

#include "analysis/support/evidence.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {

void Misuses::observe(const Event& event, const Ledger& ledger) {
  const auto& misused = std::get<HandleMisused>(event.what);
  if (!covers(misused.misuse)) return;
  const Process* process = ledger.process(misused.process);
  const Site site{misused, process != nullptr ? process->label : NameId::none, event.time};
  ++sites_.try_emplace({misused.misuse, misused.created, misused.stack}, site).first->second.count;
}

void Misuses::conclude(const Ledger& ledger, std::vector<Finding>& findings) const {
  for (const auto& [key, site] : sites_) {
    const HandleMisused& event = site.first;
    const Stack& use = ledger.stack(event.stack);
    Finding finding{.resource = event.resource,
                    .count = site.count,
                    .owner = std::string(user_owner(use, Resource::unknown)),
                    .moment = site.time};
    add_stack(finding, "detected", "used in", event.stack, ledger);
    if (event.created != StackId::none) add_stack(finding, "created", "created in", event.created, ledger);
    if (describe(finding, event, use.empty() ? "a verb" : use.front().function,
                 ledger.names().text(site.process), ledger)) {
      findings.push_back(std::move(finding));
    }
  }
}

}  // namespace rdmasan
