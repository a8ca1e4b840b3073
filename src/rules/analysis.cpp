#include "rules/analysis.hpp"

#include "rules/causes.hpp"
#include "rules/log_causes.hpp"

namespace rdmasan {

Analysis::Analysis() {
  for (const RuleEntry* entry : all_rules()) {
    if (entry->make == nullptr) continue;
    Rule* rule = rules_.emplace_back(entry->make()).get();
    for (std::size_t kind = 0; kind < observers_.size(); ++kind) {
      if ((rule->interests() >> kind & 1) != 0) observers_[kind].push_back(rule);
    }
  }
}

void Analysis::accept(const Event& event) {
  for (Rule* rule : observers_[event.what.index()]) rule->observe(event, ledger_);
  coverage_.observe(event, ledger_);
  if (const auto* released = std::get_if<Released>(&event.what)) queues_.observe(*released, ledger_);
  ledger_.apply(event);
}

Report Analysis::report() const {
  const Session& session = ledger_.session();
  Report report{.kernel = session.start.kernel,
                .argv = session.start.argv,
                .command_end = session.command_end,
                .timed_out = session.end == SessionEnd::timed_out,
                .observed = ledger_.observed()};
  coverage_.conclude(ledger_, report);
  queues_.conclude(ledger_, report);
  for (const auto& rule : rules_) rule->conclude(ledger_, report.findings);
  int id = 0;
  for (Finding& finding : report.findings) finding.id = ++id;
  link_causes(report.findings, ledger_);
  link_kernel_reports(report.findings);
  arrange(report.findings);
  return report;
}

}  // namespace rdmasan
