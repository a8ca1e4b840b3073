#include <fmt/core.h>

#include "lab/catalogue/bug.hpp"
#include "lab/catalogue/scenario.hpp"
#include "lab/lab.hpp"

namespace rdmasan::lab {

std::string catalogue() {
  const std::vector<Scenario> scenarios = all_scenarios();
  const std::vector<Bug> bugs = all_bugs();
  std::size_t width = 0;
  for (const Scenario& scenario : scenarios) width = std::max(width, scenario.name.size());
  for (const Bug& bug : bugs) width = std::max(width, bug.name.size());
  const auto row = [width](std::string_view name, std::string_view text) {
    return fmt::format("  {:{}}  {}\n", name, width, text);
  };

  std::string text = "Scenarios (--scenario NAME):\n";
  for (const Scenario& scenario : scenarios) text += row(scenario.name, scenario.summary);
  text += "\nBugs (--bug NAME):\n";
  for (const Bug& bug : bugs) {
    text += row(bug.name, bug.summary);
    text += row("", fmt::format("kernel {}, scenario {}", bug.series, bug.scenario));
    if (!bug.upstream_fix.empty()) text += row("", "fixed upstream by: " + bug.upstream_fix);
  }
  return text;
}

}  // namespace rdmasan::lab
