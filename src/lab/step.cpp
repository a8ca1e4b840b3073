#include "lab/step.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace rdmasan::lab {
namespace {

[[nodiscard]] UniqueFd detach(Launch& launch) {
  UniqueFd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  launch.input = nothing.get();
  launch.environment.emplace_back("LC_ALL=C");
  launch.dies_with_us = true;
  return nothing;
}

}  // namespace

fs::path required_program(std::string_view name, std::string_view package) {
  if (const auto path = find_program(name)) return fs::absolute(*path);
  throw Failure(fmt::format("the lab needs {}, which is not on PATH", name),
                fmt::format("install it (on Debian: apt-get install {})", package));
}

Captured try_step(Launch launch) {
  const UniqueFd input = detach(launch);
  return capture(std::move(launch));
}

std::string run_step(const Launch& launch, std::string_view action, const std::string& remedy) {
  Captured result = try_step(launch);
  if (result.status.ok()) return std::move(result.output);
  throw Failure(fmt::format("cannot {}:\n{}", action, last_lines(result.output, 20)), remedy);
}

bool show_step(Launch launch) {
  const UniqueFd input = detach(launch);
  launch.output = STDERR_FILENO;
  return Subprocess(launch).wait().ok();
}

std::string last_lines(std::string_view text, std::size_t count) {
  const std::vector<std::string_view> lines = split(trim(text), '\n');
  std::vector<std::string> kept;
  for (std::size_t i = lines.size() - std::min(count, lines.size()); i < lines.size(); ++i) {
    kept.push_back("    " + printable(lines[i]));
  }
  return kept.empty() ? "    (nothing was printed)" : join(kept, "\n");
}

}  // namespace rdmasan::lab
