#pragma once

#include <cstdio>
#include <vector>

#include "base/output_file.hpp"
#include "output/formats/formats.hpp"
#include "output/suppressions/known_findings.hpp"
#include "session/named_files.hpp"
#include "session/options.hpp"

namespace rdmasan {

// `command_status` is false for commands that run nothing themselves.
int exit_code_for(const Report& report, const ReportOptions& options, bool command_status);

// Where a command's reports go.
class Outputs {
 public:
  // Throws if a report could not be written, or would overwrite one of `files`, so that this is known before
  // a long workload and not after. Each report file then says `incomplete`, so that an earlier run's verdict
  // cannot be taken for this one's.
  Outputs(const ReportOptions& options, std::FILE* text_stream, NamedFiles files = {});

  // Both first mark the known findings in `report` as suppressed. `update` rewrites the reports that are
  // ordinary files, and leaves a failure for `finish` to report.
  void update(Report& report);
  void finish(Report& report);

  void mark_known(Report& report) const { known_.apply(report); }
  bool has_targets() const { return !targets_.empty(); }

 private:
  struct Target {
    const Format* format;
    fs::path path;  // empty: stdout
    std::optional<OutputFile> file;
  };

  static Target parse(const std::string& request);
  static std::vector<Target> claim(const ReportOptions& options, NamedFiles files);

  std::vector<Target> targets_;
  std::FILE* text_stream_;
  Style style_;
  KnownFindings known_;  // read last, so that a mistake in them leaves no old report
};

}  // namespace rdmasan
