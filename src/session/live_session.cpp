#include "session/live_session.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <ctime>

#include "base/failure.hpp"
#include "base/launcher.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "collect/kernel/requirements.hpp"
#include "session/file_patterns.hpp"

namespace rdmasan {
namespace {

constexpr int max_wait_ms = 100;
constexpr auto tick_period = std::chrono::milliseconds(500);
// Judging visits every live object, so after each judgement we rest for this many times as long as it took.
constexpr int rest_per_judgement = 50;

}  // namespace

LiveSession::LiveSession(Space space, const SessionOptions& options, Outputs& outputs,
                         std::initializer_list<int> signals)
    : signals_(signals), options_(options), outputs_(outputs) {
  if (!options.metrics.empty()) say("metrics are at " + endpoint_.emplace(options.metrics).url());
  if (!options.trace.empty())
    traces_.emplace_back(expand_pattern(options.trace),
                         trace::Rotation{options.trace_piece_bytes, options.kept_trace_pieces});
  // A process in the guest that has given up root may not be allowed to write there.
  if (::access(options.lab_traces.c_str(), W_OK) == 0) {
    traces_.emplace_back(options.lab_traces /
                         fmt::format("{:020}-{}.trace", origin_.time_since_epoch().count(), ::getpid()));
  }
  emitter_.emit(SessionStarted{
      .space = space,
      .version = std::string(version),
      .kernel = kernel::running_release(),
      .host = host_name(),
      .argv = options.command,
      .wall_clock = wall_time().time_since_epoch().count(),
      .hang_after = options.hang_after.value_or(std::chrono::seconds(space == Space::kernel ? 10 : 2)),
      .rank = launcher_rank().rank,
      .ranks = launcher_rank().size,
      .attached_to = options.attached_to});
  flush_traces();
}

void LiveSession::accept(const Event& event) {
  for (trace::RotatingWriter& trace : traces_) trace.accept(event);
  if (endpoint_) metrics_.observe(event, analysis_.ledger());
  analysis_.accept(event);
}

void LiveSession::wait(int collector_fd, int command_fd) const {
  std::array<pollfd, 3> fds{{{signals_.fd(), POLLIN}, {collector_fd, POLLIN}, {command_fd, POLLIN}}};
  ::poll(fds.data(), fds.size(), max_wait_ms);
}

void LiveSession::tick() {
  emitter_.emit(Tick{});
  flush_traces();
  if (std::exchange(owes_holdings_, false)) show_holdings();
  const Clock::time_point began = Clock::now();
  next_tick_ = began + tick_period;
  if (began < next_judgement_) return;
  const std::clock_t cpu_before = std::clock();
  const Report report = judge();
  if (endpoint_) endpoint_->publish(metrics_.measure(analysis_.ledger(), report));
  print_new_errors(report);
  // The cost is in CPU time, or one preemption on a busy machine would put the next judgement off for
  // minutes.
  next_judgement_ =
      began + Time((std::clock() - cpu_before) * 1'000'000 / CLOCKS_PER_SEC) * rest_per_judgement;
}

void LiveSession::checkpoint() {
  flush_traces();
  for (const trace::RotatingWriter& trace : traces_) trace.sync();
  print_new_errors(judge());
}

void LiveSession::flush_traces() {
  for (trace::RotatingWriter& trace : traces_) {
    trace.flush();
    if (trace.failure() && printed_.insert(*trace.failure()).second) {
      say(*trace.failure() + "; the trace ends here, so free some space and run it again");
      analysis_.accept({emitter_.now(), Unchecked{*trace.failure(), true}});
    }
  }
}

Report LiveSession::report() const {
  Report report = analysis_.report();
  name_peers(report);
  return report;
}

std::optional<CaughtSignal> LiveSession::take_signal() {
  std::optional<CaughtSignal> signal = signals_.take();
  for (; signal && signal->number == holdings_signal(); signal = signals_.take()) owes_holdings_ = true;
  return signal;
}

void LiveSession::show_holdings() {
  Report so_far = report();
  say(so_far.holdings.empty() ? "nothing is held" : std::string(trim(holdings_text(so_far.holdings))));
  outputs_.update(std::move(so_far));
}

Report LiveSession::judge() const {
  Report report = analysis_.judge();
  name_peers(report);
  outputs_.mark_known(report);
  return report;
}

void LiveSession::print_new_errors(const Report& report) {
  bool any = false;
  for (const Finding& finding : report.findings) {
    if (finding.suppressed || (finding.severity != Severity::error && !finding.is_urgent) ||
        !printed_.insert(site_key(finding) + join(finding.devices, " ")).second)
      continue;
    any = true;
    if (finding.is_urgent || !finding.caused_by)
      say("so far: " + (finding.is_urgent ? story(finding) : headline(finding)));
  }
  if (any) save_reports();
}

Report LiveSession::finish(SessionEnd how) {
  emitter_.emit(SessionEnded{how});
  flush_traces();
  Report report = this->report();
  outputs_.finish(report);
  return report;
}

}  // namespace rdmasan
