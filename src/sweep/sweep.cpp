#include "sweep/sweep.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "model/rules.hpp"

namespace rdmasan::sweep {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Time plain_run_timeout = 10min;

std::string outcome_text(const std::vector<Finding>& findings) {
  if (findings.empty()) return "carries on, with nothing new";
  return findings.front().rule == &error_exit_rule
             ? "exits with an error"
             : fmt::format("{}[{}]", to_string(findings.front().severity), findings.front().rule->id);
}

class Sweep {
 public:
  Sweep(Target& target, Limits limits) : target_(target), run_timeout_(limits.each_run) {
    if (limits.whole_sweep) deadline_ = Clock::now() + *limits.whole_sweep;
  }

  std::optional<Report> run(const std::function<void(Report)>& progress) {
    say("the plain run, to list the call sites");
    const auto plain = target_.run("", limited(run_timeout_.value_or(plain_run_timeout)));
    if (!plain) return std::nullopt;
    report_ = plain->report;
    if (!report_.command_end || !report_.command_failure().empty() || report_.not_observed) {
      if (!report_.not_observed)
        report_.incomplete_reasons.emplace_back("nothing was swept, because the plain run failed");
      say(fmt::format("a sweep needs a plain run that uses RDMA and succeeds; its output was:\n{}",
                      trim(plain->output)));
      return report_;
    }
    if (const std::size_t usual = report_.count(Severity::error) + report_.count(Severity::warning)) {
      report_.observed.unchecked.push_back(fmt::format(
          "the {} that the plain run has too; `rdmasan run` shows what it has", counted(usual, "finding")));
    }
    report_.findings.clear();
    report_.queues.clear();
    const std::string all_sites = counted(plain->sites.size(), "site");
    for (std::size_t i = 0; i < plain->sites.size(); ++i) {
      if (!try_site(*plain, i)) {
        report_.incomplete_reasons.push_back(
            fmt::format("the sweep was stopped after {} of {}", i, all_sites));
        break;
      }
      Report so_far = report_;
      so_far.incomplete_reasons.push_back(fmt::format("the sweep has tried only {} of {}", i + 1, all_sites));
      progress(std::move(so_far));
    }
    return report_;
  }

 private:
  Time limited(Time timeout) const {
    return deadline_
               ? std::clamp(std::chrono::duration_cast<Time>(*deadline_ - Clock::now()), Time(), timeout)
               : timeout;
  }

  // Returns false if the sweep must stop.
  bool try_site(const Trial& plain, std::size_t index) {
    const Site& site = plain.sites[index];
    const Time timeout = run_timeout_.value_or(5s + 3 * plain.duration);
    auto trial = target_.run(site.fault, limited(timeout));
    // A slow peer may have kept the program from reaching the site, so try once more with more time.
    if (trial && trial->sites.empty()) trial = target_.run(site.fault, limited(2 * timeout));
    report_.timed_out = trial && trial->report.timed_out && limited(timeout) == Time();
    if (!trial || report_.timed_out) return false;
    const std::string progress = fmt::format("[{}/{}] {}", index + 1, plain.sites.size(), site.fault);
    if (trial->sites.empty()) {
      say(progress + ": not reached this time");
      report_.incomplete_reasons.push_back(
          site.fault + " was not reached again; give a longer --run-timeout, or make the program repeatable");
      return true;
    }
    std::vector<Finding> findings =
        compare(plain, *trial, trial->sites.front(), target_.reproduction(site.fault));
    say(fmt::format("{}: {}", progress, outcome_text(findings)));
    if (has_unknown_death(*trial) && (findings.empty() || findings.front().severity != Severity::error)) {
      trial->blind_spots.push_back(
          fmt::format("with --fail {}, that process was killed by an unknown signal", site.fault));
    }
    add_trial_findings(report_, std::move(findings));
    merge(report_, {.incomplete_reasons = trial->blind_spots});
    return true;
  }

  Target& target_;
  std::optional<Time> run_timeout_;
  std::optional<Clock::time_point> deadline_;
  Report report_;
};

}  // namespace

std::optional<Report> run(Target& target, Limits limits, const std::function<void(Report)>& progress) {
  return Sweep(target, limits).run(progress);
}

}  // namespace rdmasan::sweep
