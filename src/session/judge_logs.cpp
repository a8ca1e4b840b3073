#include "session/judge_logs.hpp"

#include <fcntl.h>

#include "base/failure.hpp"
#include "explain/explainer.hpp"

namespace rdmasan {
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
    ended = *size < block.size();  // another read from a terminal would wait for a second Ctrl-D
    return std::string_view(block.data(), *size);
  });
}

}  // namespace

Report judge_logs(const std::vector<fs::path>& logs) {
  explain::Explainer explainer;
  for (const fs::path& log : logs) {
    if (log == "-") {
      if (::isatty(STDIN_FILENO) != 0) say("paste a kernel log, then press Ctrl-D");
      read_log(explainer, "the standard input", STDIN_FILENO);
      continue;
    }
    const UniqueFd file(::open(log.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw unreadable(log);
    read_log(explainer, log, file.get());
  }
  return explainer.report();
}

}  // namespace rdmasan
