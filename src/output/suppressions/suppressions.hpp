#pragma once

#include "base/files.hpp"
#include "model/report.hpp"

namespace rdmasan {

// One `rule:pattern` line.
struct Suppression {
  SuppressionUse source;
  std::string rule;
  std::string pattern;

  bool matches(const Finding& finding) const;
};

// A bad line is a Failure that names it.
std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file);

// A file that would silence everything above a note.
std::string generate_suppressions(const Report& report);

}  // namespace rdmasan
