#include "cli/judge_traces.hpp"

#include "rules/analysis.hpp"
#include "trace/reader.hpp"

namespace rdmasan::cli {

Report judge_traces(const std::vector<fs::path>& traces) {
  std::optional<Report> merged;
  for (const fs::path& path : traces) {
    Analysis analysis;
    trace::read(path, analysis);
    if (merged) {
      merge(*merged, analysis.report());
    } else {
      merged = analysis.report();
    }
  }
  return merged.value_or(Report{});
}

}  // namespace rdmasan::cli
