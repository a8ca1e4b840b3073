#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/unique_fd.hpp"
#include "cli/commands.hpp"
#include "explain/explainer.hpp"
#include "session/outputs.hpp"

namespace rdmasan::cli {
namespace {

Failure unreadable(const std::string& name) {
  return system_failure("cannot read " + name,
                        "name a readable file that holds a kernel log, or pipe one in");
}

void read_log(explain::Explainer& explainer, const std::string& name, int fd) {
  std::string block(explain::block_size, '\0');
  bool ended = false;
  explainer.read(name, [&] {
    const auto size = ended ? 0 : read_fully(fd, block);
    if (!size) throw unreadable(name);
    ended = *size < block.size();  // a terminal would wait for a second Ctrl-D
    return std::string_view(block.data(), *size);
  });
}

}  // namespace

int explain_logs(const std::vector<fs::path>& logs, const ReportOptions& options) {
  const std::vector<fs::path> inputs = logs.empty() ? std::vector<fs::path>{"-"} : logs;
  std::vector<fs::path> paths = inputs;
  std::replace(paths.begin(), paths.end(), fs::path("-"), fs::path("/dev/stdin"));
  Outputs outputs(options, stdout, {.inputs = as_role(paths, "the log")});
  explain::Explainer explainer;
  for (const fs::path& log : inputs) {
    if (log == "-") {
      if (::isatty(STDIN_FILENO) != 0) say("paste a kernel log, then press Ctrl-D");
      read_log(explainer, "the standard input", STDIN_FILENO);
      continue;
    }
    const UniqueFd file(::open(log.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw unreadable(log);
    read_log(explainer, log, file.get());
  }
  Report report = explainer.report();
  outputs.finish(report);
  return exit_code_for(report, options, false);
}

}  // namespace rdmasan::cli
