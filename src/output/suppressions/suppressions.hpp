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

// Throws a Failure that names the file and line if a line is malformed.
std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file);

// Returns the text of a suppression file that silences every warning and error in the report.
std::string generate_suppressions(const Report& report);

}  // namespace rdmasan
