#include "session/bisect.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace rdmasan {

int bisect_code_for(const Report& report, const Suppression& wanted, const Style& style) {
  const auto is_wanted = [&](const Finding& finding) {
    if (wanted.rule == "*" && wanted.pattern == "*") return style.fails(finding);
    return !finding.suppressed && finding.severity != Severity::note && wanted.matches(finding);
  };
  if (std::ranges::any_of(report.findings, is_wanted)) return bisect_code::bad;
  // An rdmasan in the guest may have exited with its code for findings, which were not the wanted ones.
  const bool has_failed = !report.command_failure().empty() &&
                          report.command_end.value_or(CommandEnded{}).code != exit_code::findings;
  const bool is_unproven =
      has_failed || report.timed_out || report.not_observed || !report.incomplete_reasons.empty();
  return is_unproven ? bisect_code::skip : bisect_code::good;
}

}  // namespace rdmasan
