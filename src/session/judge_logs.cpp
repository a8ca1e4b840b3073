#include "session/judge_logs.hpp"

#include <fcntl.h>

#include "base/failure.hpp"
#include "explain/explainer.hpp"

namespace rdmasan {

Report judge_logs(const std::vector<fs::path>& logs) {
  explain::Explainer explainer;
  for (const fs::path& log : logs) {
    const bool is_input = log == "-";
    const std::string name = is_input ? "the standard input" : log.string();
    const auto fail = [&] {
      throw system_failure("cannot read " + name, "name a readable file that holds a log, or pipe one in");
    };
    const UniqueFd file(is_input ? ::dup(STDIN_FILENO) : ::open(log.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) fail();
    if (is_input && ::isatty(STDIN_FILENO) != 0) say("paste a log, then press Ctrl-D");
    explainer.read(name, explain::blocks_of(file.get(), fail));
  }
  return explainer.report();
}

}  // namespace rdmasan
