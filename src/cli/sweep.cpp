#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "session/outputs.hpp"
#include "sweep/runner.hpp"

namespace rdmasan::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Time plain_run_timeout = 10min;

std::string outcome_text(const std::vector<Finding>& findings) {
  if (findings.empty()) return "carries on, with nothing new";
  return findings.front().rule == "error-exit"
             ? "exits with an error"
             : fmt::format("{}[{}]", to_string(findings.front().severity), findings.front().rule);
}

class Sweep {
 public:
  Sweep(const SweepOptions& sweep, const SessionOptions& session, const ReportOptions& report)
      : options_(sweep),
        report_options_(report),
        outputs_(report, stderr, files_of(session)),
        runner_(session.command, sweep.run_arguments, sweep.peer) {
    if (session.timeout) deadline_ = Clock::now() + *session.timeout;
  }

  int run() {
    say("the plain run, to list the call sites");
    const auto plain = runner_.run("", limited(options_.run_timeout.value_or(plain_run_timeout)));
    if (!plain) return exit_code::signal_base + runner_.signal();
    report_ = plain->report;
    if (!report_.command_end || !report_.command_failure().empty() || report_.not_observed) {
      if (!report_.not_observed)
        report_.incomplete_reasons.emplace_back("nothing was swept, because the plain run failed");
      say(fmt::format("a sweep needs a plain run that uses RDMA and succeeds; its output was:\n{}",
                      trim(runner_.last_output())));
      return finish();
    }
    if (const std::size_t usual = report_.count(Severity::error) + report_.count(Severity::warning)) {
      report_.observed.unchecked.push_back(fmt::format(
          "the {} that the plain run has too; `rdmasan run` shows what it has", counted(usual, "finding")));
    }
    report_.findings.clear();
    report_.queues.clear();
    for (std::size_t i = 0; i < plain->sites.size(); ++i) {
      if (try_site(*plain, i)) continue;
      report_.timed_out = runner_.signal() == 0;
      report_.incomplete_reasons.push_back(
          fmt::format("the sweep was stopped after {} of {}", i, counted(plain->sites.size(), "site")));
      break;
    }
    return finish();
  }

 private:
  Time limited(Time timeout) const {
    return deadline_
               ? std::clamp(std::chrono::duration_cast<Time>(*deadline_ - Clock::now()), Time(), timeout)
               : timeout;
  }

  // False if the sweep must stop.
  bool try_site(const sweep::Trial& plain, std::size_t index) {
    const sweep::Site& site = plain.sites[index];
    const Time timeout = options_.run_timeout.value_or(5s + 3 * plain.duration);
    auto trial = runner_.run(site.fault, limited(timeout));
    // A slow peer may have kept it from getting that far.
    if (trial && trial->sites.empty()) trial = runner_.run(site.fault, limited(2 * timeout));
    if (!trial || (trial->report.timed_out && limited(timeout) == Time())) return false;
    const std::string progress = fmt::format("[{}/{}] {}", index + 1, plain.sites.size(), site.fault);
    if (trial->sites.empty()) {
      say(progress + ": not reached this time");
      report_.incomplete_reasons.push_back(
          site.fault + " was not reached again; give a longer --run-timeout, or make the program repeatable");
      return true;
    }
    std::vector<Finding> story =
        sweep::compare(plain, *trial, trial->sites.front(), runner_.reproduction(site.fault));
    say(fmt::format("{}: {}", progress, outcome_text(story)));
    if (sweep::has_unknown_death(*trial) && (story.empty() || story.front().severity != Severity::error)) {
      trial->blind_spots.push_back(
          fmt::format("with --fail {}, that process was killed by an unknown signal", site.fault));
    }
    sweep::add_story(report_, std::move(story));
    merge(report_, {.incomplete_reasons = trial->blind_spots});
    Report so_far = report_;
    so_far.incomplete_reasons.push_back(
        fmt::format("the sweep has tried only {} of {}", index + 1, counted(plain.sites.size(), "site")));
    outputs_.update(so_far);
    return true;
  }

  int finish() {
    outputs_.finish(report_);
    const int code = exit_code_for(report_, report_options_, true);
    return runner_.signal() != 0 && code != exit_code::findings ? exit_code::signal_base + runner_.signal()
                                                                : code;
  }

  const SweepOptions& options_;
  const ReportOptions& report_options_;
  Outputs outputs_;
  sweep::Runner runner_;
  std::optional<Clock::time_point> deadline_;
  Report report_;
};

}  // namespace

int run_sweep(const SweepOptions& sweep, const SessionOptions& session, const ReportOptions& report) {
  return Sweep(sweep, session, report).run();
}

}  // namespace rdmasan::cli
