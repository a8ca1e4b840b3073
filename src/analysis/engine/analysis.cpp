#include "analysis/engine/analysis.hpp"

#include "analysis/engine/causes.hpp"
#include "analysis/engine/log_causes.hpp"

namespace rdmasan {

Analysis::Analysis(std::optional<Since> since) {
  for (const RuleEntry* entry : all_rules()) {
    if (entry->make != nullptr) add(entry->make());
  }
  if (since) add(make_gained_rule(*since));
}

void Analysis::add(std::unique_ptr<Rule> rule) {
  for (std::size_t kind = 0; kind < observers_.size(); ++kind) {
    if ((rule->interests() >> kind & 1) != 0) observers_[kind].push_back(rule.get());
  }
  rules_.push_back(std::move(rule));
}

void Analysis::accept(const Event& event) {
  for (Rule* rule : observers_[event.what.index()]) rule->observe(event, ledger_);
  coverage_.observe(event, ledger_);
  if (const auto* released = std::get_if<Released>(&event.what)) queues_.observe(*released, ledger_);
  history_.observe(event, ledger_);
  const std::size_t alive = ledger_.objects().size();
  ledger_.apply(event);
  if (ledger_.objects().size() > alive) history_.add(*ledger_.find(std::get<Created>(event.what).object));
}

Report Analysis::report() const {
  const Session& session = ledger_.session();
  Report report{.kernel = session.start.kernel,
                .argv = session.start.argv,
                .command_end = session.command_end,
                .timed_out = session.end == SessionEnd::timed_out,
                .observed = ledger_.observed(),
                .alive = list_alive(ledger_),
                .history = history_.history(ledger_)};
  coverage_.conclude(ledger_, report);
  queues_.conclude(ledger_, report);
  for (const auto& rule : rules_) {
    const std::size_t first = report.findings.size();
    rule->conclude(ledger_, report.findings);
    if (!rule->groups_for_itself()) fold_repeats(report.findings, first);
  }
  int id = 0;
  for (Finding& finding : report.findings) finding.id = ++id;
  link_causes(report.findings, ledger_);
  link_kernel_reports(report.findings, ledger_);
  for (Finding& finding : report.findings) {
    finding.objects = std::vector<ObjectId>();
    finding.queues.clear();
  }
  arrange(report.findings);
  return report;
}

}  // namespace rdmasan
