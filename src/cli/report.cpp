#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "cli/commands.hpp"
#include "cli/since.hpp"
#include "session/judge_traces.hpp"
#include "session/outputs.hpp"
#include "trace/reader.hpp"

namespace rdmasan::cli {
namespace {

std::vector<fs::path> traces_in(const fs::path& folder) {
  std::vector<fs::path> traces;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_regular_file() && (entry.path().extension() == ".trace" || trace::is_trace(entry)))
      traces.push_back(entry);
  }
  if (error)
    throw system_failure("cannot read the folder " + folder.string(), "check its permissions", error.value());
  if (traces.empty())
    throw Failure("there is no trace in " + folder.string(), "name the folder that --trace wrote to");
  std::sort(traces.begin(), traces.end());
  return traces;
}

// Each once, or its objects would count twice.
std::vector<fs::path> traces_among(const std::vector<fs::path>& named) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const fs::path& path : named) {
    std::error_code error;
    for (const fs::path& file : fs::is_directory(path, error) ? traces_in(path) : std::vector{path}) {
      if (seen.insert(fs::canonical(file, error)).second || error) files.push_back(file);
    }
  }
  return files;
}

}  // namespace

int report(const std::vector<fs::path>& traces, const std::optional<std::string>& since,
           const ReportOptions& options) {
  Outputs outputs(options, stdout, {.inputs = as_role(traces, "the trace")});
  const WallTime now = std::chrono::time_point_cast<Time>(std::chrono::system_clock::now());
  Report report =
      judge_traces(traces_among(traces), since ? std::optional(parse_since(*since, now)) : std::nullopt);
  outputs.finish(report);
  return exit_code_for(report, options, false);
}

}  // namespace rdmasan::cli
