#include "sweep/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "base/text.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan::sweep {
namespace {

// A program that gives up may leave its objects to the kernel, however it goes about that.
bool is_about_leftovers(const Finding& finding) {
  return finding.rule == "leak" || finding.rule == "destroy-busy" || finding.rule == "growth" ||
         finding.rule == "undrained-qp" || finding.rule == "released-in-flight";
}

std::vector<Finding> new_findings(const Report& plain, const Report& failed) {
  std::map<std::string, std::uint64_t> usual;
  for (const Finding& finding : plain.findings) {
    if (finding.severity > Severity::note) usual[finding.fingerprint] += finding.count;
  }
  std::map<std::string, std::uint64_t> now;
  for (const Finding& finding : failed.findings) now[finding.fingerprint] += finding.count;
  std::vector<Finding> fresh;
  std::copy_if(
      failed.findings.begin(), failed.findings.end(), std::back_inserter(fresh), [&](const Finding& finding) {
        return finding.severity > Severity::note && now[finding.fingerprint] > usual[finding.fingerprint];
      });
  return fresh;
}

}  // namespace

std::vector<Finding> compare(const Trial& plain, const Trial& failed, const Site& site,
                             const std::string& reproduce) {
  const Report& report = failed.report;
  const CommandEnded end = report.command_end.value_or(CommandEnded{});
  const bool crashed = end.signal != 0 && end.signal != SIGABRT;
  const bool carried_on = !report.timed_out && end.code == 0 && end.signal == 0;
  const std::string owner(user_owner(site.stack, Resource::unknown));

  std::vector<Finding> findings = new_findings(plain.report, report);
  if (!carried_on) std::erase_if(findings, is_about_leftovers);
  for (Finding& finding : findings) {
    if (finding.rule == "leak") finding.severity = Severity::error;
    const auto is_its_cause = [&](const Finding& other) { return other.id == finding.caused_by; };
    if (std::none_of(findings.begin(), findings.end(), is_its_cause)) finding.caused_by.reset();
  }
  const bool is_explained = std::any_of(findings.begin(), findings.end(),
                                        [](const Finding& f) { return f.severity == Severity::error; });
  if (!carried_on && !is_explained) {
    Finding ending{.id = static_cast<int>(report.findings.size()) + 1, .owner = owner};
    if (crashed) {
      ending.rule = "crash";
      ending.message = fmt::format("{} crashed: {}", owner, ::strsignal(end.signal));
      ending.hint = "it probably does not check that call's result";
    } else if (report.timed_out) {
      ending.rule = "hang";
      ending.severity = Severity::warning;
      ending.message = fmt::format("{} had not ended after {}", owner, duration_text(failed.duration));
      ending.hint = "look for a wait that the error path does not end, unless it rightly waits for its peer";
    } else {
      ending.rule = "error-exit";
      ending.severity = Severity::note;
      ending.message = fmt::format("with --fail {}, {} {}, leaving {} to the kernel", site.fault, owner,
                                   end.signal != 0 ? "aborts" : fmt::format("exits with {}", end.code),
                                   counted(report.observed.created - report.observed.destroyed, "object"));
    }
    findings.push_back(std::move(ending));
  }
  for (Finding& finding : findings) {
    finding.figures.insert(finding.figures.end(), {{"fail", site.fault}, {"reproduce", reproduce}});
    finding.explanation.push_back("to reproduce: " + reproduce);
    finding.stacks.push_back({"injected", "after this call failed", site.stack, owner});
  }
  return findings;
}

}  // namespace rdmasan::sweep
