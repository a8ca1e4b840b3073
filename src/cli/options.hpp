#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/finding.hpp"

namespace rdmasan::cli {

// Of every command that gives a verdict.
struct ReportOptions {
  std::vector<std::string> reports;                   // [FORMAT:]FILE
  std::optional<Severity> fail_on = Severity::error;  // nothing: never
  bool allow_no_rdma = false;
  bool quiet = false;
  bool verbose = false;
};

// Of every command that collects events.
struct SessionOptions {
  std::vector<std::string> command;
  std::string trace;
  std::optional<Time> timeout;
  std::optional<Time> hang_after;
  bool all_checks = true;
};

}  // namespace rdmasan::cli
