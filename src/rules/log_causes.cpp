#include "rules/log_causes.hpp"

#include <array>

#include "explain/ascii.hpp"
#include "explain/diagnosis.hpp"

namespace rdmasan {
namespace {

struct Explanation {
  std::string_view symptom;
  std::string_view rules;  // the likeliest first
};

constexpr auto explanations = std::to_array<Explanation>({
    {explain::symptom::leftovers, "leak destroy-busy stuck-teardown"},
    {explain::symptom::teardown, "destroy-busy leak stuck-teardown double-init"},
    {explain::symptom::blocked, "stuck-teardown leak"},
});

std::string_view symptom_of(const Finding& finding) {
  for (const auto& [name, value] : finding.figures) {
    if (const auto* text = std::get_if<std::string>(&value); text != nullptr && name == "symptom")
      return *text;
  }
  return {};
}

const Finding* cause_of(const Finding& report, std::string_view rules, const std::vector<Finding>& findings) {
  const Finding* cause = nullptr;
  explain::any_word(rules, [&](std::string_view rule) {
    for (const Finding& finding : findings) {
      // A teardown that returned after all is only a warning, but still what the kernel saw hanging.
      if (finding.rule != rule || finding.severity == Severity::note) continue;
      if (cause == nullptr || (cause->resource != report.resource && finding.resource == report.resource))
        cause = &finding;
    }
    return cause != nullptr;
  });
  return cause;
}

}  // namespace

void link_kernel_reports(std::vector<Finding>& findings) {
  for (Finding& report : findings) {
    for (const Explanation& explanation : explanations) {
      if (!report.rule.starts_with("log-") || explanation.symptom != symptom_of(report)) continue;
      if (const Finding* cause = cause_of(report, explanation.rules, findings)) {
        report.caused_by = cause->id;
        report.severity = Severity::note;
      }
    }
  }
}

}  // namespace rdmasan
