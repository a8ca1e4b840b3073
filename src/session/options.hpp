#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "output/formats/formats.hpp"

namespace rdmasan {

// Of every command that gives a verdict.
struct ReportOptions {
  std::vector<std::string> reports;  // [FORMAT:]FILE
  Style style;
  bool quiet = false;
  std::vector<fs::path> suppressions;
  std::vector<fs::path> baselines;
  std::string generated_suppressions;
};

// Of every command that collects events.
struct SessionOptions {
  std::vector<std::string> command;
  std::string trace;
  std::string metrics;
  std::optional<Time> timeout;
  std::optional<Time> hang_after;
  bool all_checks = true;
};

}  // namespace rdmasan
