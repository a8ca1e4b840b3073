#include <fmt/core.h>

#include <utility>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "model/rules.hpp"

namespace rdmasan::cli {
namespace {

std::string where_it_runs(const RuleEntry& rule) {
  std::vector<std::string> places{rule.in_kernel ? "kernel" : "", rule.in_user ? "user" : "",
                                  std::string(rule.elsewhere)};
  std::erase(places, "");
  return join(places, ", ");
}

void print_paragraph(std::string_view title, std::string_view text) {
  constexpr std::size_t width = 96;
  std::string line = " ";
  fmt::print("\n{}:\n", title);
  for (const std::string_view word : split(text, ' ')) {
    if (line.size() + word.size() >= width) fmt::print("{}\n", std::exchange(line, " "));
    line += fmt::format(" {}", word);
  }
  fmt::print("{}\n", line);
}

}  // namespace

int describe_rules(const std::string& id) {
  std::vector<std::vector<std::string>> rows;
  for (const RuleEntry* rule : all_rules()) {
    rows.push_back({rule->id, where_it_runs(*rule), std::string(rule->levels), std::string(rule->summary)});
    if (id != rule->id) continue;
    fmt::print("{} ({}; {})\n  {}\n", rule->id, where_it_runs(*rule), rule->levels, rule->summary);
    print_paragraph("Fires when", rule->fires);
    print_paragraph("Stays silent for", rule->spares);
    return exit_code::ok;
  }
  if (!id.empty()) throw Failure("there is no rule " + id, "`rdmasan rules` lists them", exit_code::usage);
  fmt::print("{}", columns(rows));
  return exit_code::ok;
}

}  // namespace rdmasan::cli
