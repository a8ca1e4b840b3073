#include "output/suppressions/text_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/unique_fd.hpp"
#include "explain/input/decoding.hpp"

namespace rdmasan {

std::string read_text_file(const fs::path& path, std::string_view what, std::size_t max_mebibytes) {
  const std::string name = fmt::format("{} {}", what, path.string());
  const auto refuse = [&](std::string_view problem) {
    return Failure(fmt::format("{} {}", name, problem), "check that it is the right file", exit_code::usage);
  };
  const auto fail = [&] { throw system_failure("cannot read " + name, "check its name and permissions"); };
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail();
  std::string text;
  const auto decoded = explain::decode(explain::blocks_of(file.get(), fail), [&](std::string_view more) {
    if ((text += more).size() > max_mebibytes << 20)
      throw refuse(fmt::format("is larger than {} MiB", max_mebibytes));
  });
  if (!decoded.problem.empty()) throw refuse(decoded.problem);
  if (text.find('\0') != std::string::npos) throw refuse("is not text");
  // Files that were joined with cat have one each.
  constexpr std::string_view bom = "\xef\xbb\xbf";
  std::string plain;
  std::size_t from = 0;
  for (std::size_t at = 0; (at = text.find(bom, from)) != std::string::npos; from = at + bom.size())
    plain.append(text, from, at - from);
  return plain.append(text, from);
}

}  // namespace rdmasan
