#pragma once

#include <cstdio>
#include <vector>

#include "cli/options.hpp"
#include "known/known_findings.hpp"
#include "report/formats.hpp"

namespace rdmasan::cli {

// `command_status` is false for commands that run nothing themselves.
int exit_code_for(const Report& report, const ReportOptions& options, bool command_status);

// Where a command's reports go.
class Outputs {
 public:
  // Throws if a report could not be written, so that this is known before a long workload and not after.
  Outputs(const ReportOptions& options, std::FILE* text_stream);

  // Both first mark the known findings in `report` as suppressed. `update` rewrites the reports that are
  // ordinary files, and leaves a failure for `finish` to tell.
  void update(Report& report) const;
  void finish(Report& report) const;

  void mark_known(Report& report) const { known_.apply(report); }
  bool has_targets() const { return !targets_.empty(); }

 private:
  struct Target {
    const Format* format;
    fs::path path;  // empty: stdout
  };

  static Target parse(const std::string& request);

  std::vector<Target> targets_;
  std::FILE* text_stream_;
  Style style_;
  KnownFindings known_;
};

}  // namespace rdmasan::cli
