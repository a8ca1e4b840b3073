#pragma once

#include <cstdio>

#include "base/output_file.hpp"
#include "output/suppressions/known_findings.hpp"
#include "session/named_files.hpp"

namespace rdmasan {

// Pass false for `command_status` if we ran no command, so that a trace's own timeout or failure is ignored.
int exit_code_for(const Report& report, const ReportOptions& options, bool command_status);

// The files and streams that a command's reports go to.
class Outputs {
 public:
  // Throws at once, before a long workload, if a report cannot be written or would overwrite one of `files`.
  // Each report file is set to `incomplete`, so that nobody takes an earlier run's verdict for this one's.
  Outputs(const ReportOptions& options, std::FILE* text_stream, NamedFiles files = {});

  // Rewrites the reports that are regular files. A failure is ignored here, and left for `finish` to throw.
  void update(Report report);
  // Marks the known findings in `report` as suppressed, and writes it to every output.
  void finish(Report& report);

  void mark_known(Report& report) const { known_.apply(report); }
  bool has_targets() const { return !targets_.empty(); }

 private:
  struct Target {
    const Format* format;
    fs::path path;  // empty for stdout
    std::optional<OutputFile> file;
  };

  static Target parse(const std::string& request);
  static std::vector<Target> claim(const ReportOptions& options, NamedFiles files);

  std::vector<Target> targets_;
  std::FILE* text_stream_;
  Style style_;
  KnownFindings known_;  // comes after `targets_`, so that a bad suppression file leaves no old report
};

}  // namespace rdmasan
