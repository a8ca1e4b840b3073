#pragma once

#include "base/files.hpp"
#include "output/formats/formats.hpp"

namespace rdmasan {

// The options that every command with a verdict takes.
struct ReportOptions {
  std::vector<std::string> reports;  // [FORMAT:]FILE
  Style style;
  bool quiet = false;
  std::vector<fs::path> suppressions;
  std::vector<fs::path> baselines;
  std::string generated_suppressions;
};

// The options that every command with a collector takes.
struct SessionOptions {
  std::vector<std::string> command;
  std::string trace;
  std::uint64_t trace_piece_bytes = 0;
  std::optional<std::size_t> kept_trace_pieces;
  fs::path lab_traces;  // in a lab guest, a folder that gets a copy of the trace for the host to judge
  std::string metrics;
  std::optional<Time> timeout;
  std::optional<Time> hang_after;
  bool all_checks = true;
  int attached_to = 0;  // the value of `watch --pid`
};

}  // namespace rdmasan
