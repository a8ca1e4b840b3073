#include "cli/commands.hpp"
#include "cli/judge_traces.hpp"
#include "cli/outputs.hpp"

namespace rdmasan::cli {

int report(const std::vector<fs::path>& traces, const ReportOptions& options) {
  const Outputs outputs(options, stdout);
  const Report report = judge_traces(traces);
  outputs.finish(report);
  return exit_code_for(report, options, false);
}

}  // namespace rdmasan::cli
