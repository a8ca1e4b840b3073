#include "session/live_session.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "base/failure.hpp"
#include "base/launcher.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "collect/kernel/requirements.hpp"
#include "lab/lab.hpp"
#include "session/file_patterns.hpp"

namespace rdmasan {
namespace {

constexpr auto tick_period = std::chrono::milliseconds(500);
// Judging looks at every live object, so with very many it is done less often.
constexpr int rest_per_judgement = 50;

}  // namespace

LiveSession::LiveSession(Space space, const SessionOptions& session, const ReportOptions& report,
                         Outputs outputs)
    : options_(report), outputs_(std::move(outputs)) {
  if (!session.metrics.empty()) say("metrics are at " + endpoint_.emplace(session.metrics).url());
  if (!session.trace.empty()) traces_.emplace_back(expand_pattern(session.trace));
  if (const char* folder = std::getenv(lab::traces_variable)) {
    // In a guest, a process that has given up root may not be allowed there.
    if (::access(folder, W_OK) == 0) {
      traces_.emplace_back(fs::path(folder) /
                           fmt::format("{:020}-{}.trace", origin_.time_since_epoch().count(), ::getpid()));
    }
  }
  const auto wall_clock =
      std::chrono::duration_cast<Time>(std::chrono::system_clock::now().time_since_epoch());
  emitter_.emit(SessionStarted{
      .space = space,
      .version = std::string(version),
      .kernel = kernel::running_release(),
      .host = host_name(),
      .argv = session.command,
      .wall_clock = wall_clock.count(),
      .hang_after = session.hang_after.value_or(std::chrono::seconds(space == Space::kernel ? 10 : 2)),
      .rank = launcher_rank().rank,
      .ranks = launcher_rank().size});
  flush_traces();
}

void LiveSession::accept(const Event& event) {
  for (trace::Writer& trace : traces_) trace.accept(event);
  if (endpoint_) metrics_.observe(event, analysis_.ledger());
  analysis_.accept(event);
}

void LiveSession::tick() {
  emitter_.emit(Tick{});
  flush_traces();
  const Clock::time_point began = Clock::now();
  next_tick_ = began + tick_period;
  if (began < next_judgement_) return;
  Report report = judge();
  if (endpoint_) endpoint_->publish(metrics_.measure(analysis_.ledger(), report));
  print_new_errors(report);
  next_judgement_ = began + (Clock::now() - began) * rest_per_judgement;
}

void LiveSession::flush_traces() {
  for (trace::Writer& trace : traces_) {
    trace.flush();
    if (trace.failure() && printed_.insert(*trace.failure()).second) {
      say(*trace.failure() + "; the trace ends here, so free some space and run it again");
      analysis_.accept({emitter_.now(), Unchecked{*trace.failure(), true}});
    }
  }
}

Report LiveSession::judge() const {
  Report report = analysis_.report();
  outputs_.mark_known(report);
  return report;
}

void LiveSession::save_reports() {
  Report report = analysis_.report();
  outputs_.update(report);
}

void LiveSession::print_new_errors(Report& report) {
  bool any = false;
  for (const Finding& finding : report.findings) {
    if (finding.suppressed || (finding.severity != Severity::error && !finding.is_urgent) ||
        !printed_.insert(site_key(finding) + join(finding.devices, " ")).second)
      continue;
    any = true;
    if (finding.is_urgent || !finding.caused_by)
      say("so far: " + (finding.is_urgent ? story(finding) : headline(finding)));
  }
  if (any) outputs_.update(report);
}

int LiveSession::finish(SessionEnd how) {
  emitter_.emit(SessionEnded{how});
  flush_traces();
  Report report = analysis_.report();
  outputs_.finish(report);
  const int code = exit_code_for(report, options_, true);
  if (code == exit_code::findings && launcher_rank().size > 1) {
    say("this exit code may make the launcher kill the other ranks; use --fail-on never and --trace, then "
        "`rdmasan report`");
  }
  return code;
}

}  // namespace rdmasan
