#include "analysis/engine/analysis.hpp"

#include "analysis/engine/causes.hpp"
#include "analysis/engine/holdings.hpp"
#include "analysis/engine/kernel_crashes.hpp"

namespace rdmasan {

std::span<const RuleEntry* const> all_rules() {
#define RDMASAN_ADDRESS(name) &name##_rule,
  static constexpr std::array rules{RDMASAN_RULES(RDMASAN_ADDRESS)};
  return rules;
}

namespace {

// More time would not help a command that a finding shows to be hanging.
void drop_advice_to_wait(Report& report) {
  const bool hangs = std::ranges::any_of(report.findings, [](const Finding& finding) {
    return finding.severity == Severity::warning &&
           (finding.rule == &stalled_qp_rule || finding.rule == &lost_wakeup_rule);
  });
  if (hangs)
    std::ranges::replace(report.incomplete_reasons, unexplained_timeout,
                         "the command was hanging at its --timeout");
}

}  // namespace

Analysis::Analysis(std::optional<Since> since) : since_(since) { start_rules(Space::kernel); }

void Analysis::start_rules(Space space) {
  rules_.clear();
  observers_ = {};
  for (const RuleEntry* entry : all_rules()) {
    if (const MakeRule make = space == Space::kernel ? entry->in_kernel : entry->in_user) add(*entry, make());
  }
  if (since_) add(gained_rule, make_gained_rule(*since_));
}

void Analysis::add(const RuleEntry& entry, std::unique_ptr<Rule> rule) {
  for (std::size_t kind = 0; kind < observers_.size(); ++kind) {
    if ((rule->interests() >> kind & 1) != 0) observers_[kind].push_back(rule.get());
  }
  rules_.emplace_back(&entry, std::move(rule));
}

void Analysis::accept(const Event& event) {
  if (const auto* started = std::get_if<SessionStarted>(&event.what)) start_rules(started->space);
  if (const auto* message = std::get_if<KernelMessage>(&event.what)) kernel_log_.read(*message);
  if (const auto* test = std::get_if<TestBegan>(&event.what)) {
    tests_.add(*test);
    kernel_log_.begin_test(test->name);
  }
  for (Rule* rule : observers_[event.what.index()]) rule->observe(event, ledger_);
  coverage_.observe(event, ledger_);
  if (const auto* released = std::get_if<Released>(&event.what)) queues_.observe(*released, ledger_);
  history_.observe(event, ledger_);
  endpoints_.observe(event, ledger_);
  const std::size_t alive = ledger_.objects().size();
  ledger_.apply(event);
  if (ledger_.objects().size() > alive) history_.add(*ledger_.find(std::get<Created>(event.what).object));
}

Report Analysis::report() const {
  Report report = judge();
  std::vector<Group> sites = group_all_by_site(ledger_);
  report.holdings = list_holdings(sites, ledger_);
  report.alive = list_alive(std::move(sites), ledger_);
  report.endpoints = endpoints_.list();
  report.history = history_.history(ledger_);
  queues_.conclude(ledger_, report);
  return report;
}

Report Analysis::judge() const {
  const Session& session = ledger_.session();
  Report report{.kernel = session.start.kernel,
                .argv = session.start.argv,
                .command_end = session.command_end,
                .timed_out = session.end == SessionEnd::timed_out,
                .observed = ledger_.observed(),
                .unloaded = {ledger_.unloaded_modules().begin(), ledger_.unloaded_modules().end()}};
  coverage_.conclude(ledger_, report);
  for (const auto& [entry, rule] : rules_) {
    const std::size_t first = report.findings.size();
    rule->conclude(ledger_, report.findings);
    for (Finding& finding : std::span(report.findings).subspan(first)) {
      finding.rule = entry;
      tests_.name_tests(finding, ledger_);
    }
    fold_repeats(report.findings, first);
  }
  int id = 0;
  for (Finding& finding : report.findings) finding.id = ++id;
  if (session.end == SessionEnd::timed_out) drop_advice_to_wait(report);
  link_causes(report.findings, ledger_);
  kernel_log_.conclude(ledger_, report.findings);
  link_kernel_crashes(report);
  for (Finding& finding : report.findings) {
    finding.objects = std::vector<ObjectId>();
    finding.queues.clear();
  }
  arrange(report.findings);
  if (!report.findings.empty()) report.endpoints = endpoints_.list();
  return report;
}

}  // namespace rdmasan
