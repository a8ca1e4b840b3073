#include "session/named_files.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/output_file.hpp"
#include "session/file_patterns.hpp"

namespace rdmasan {
namespace {

// Only regular files count, because nothing is lost by writing twice to a terminal, a pipe or /dev/null.
bool is_same_regular_file(const fs::path& one, const fs::path& other) {
  std::error_code error;
  if (fs::exists(one, error)) return fs::is_regular_file(one, error) && fs::equivalent(one, other, error);
  const fs::path whole = fs::weakly_canonical(fs::absolute(one, error), error);
  return !error && whole == fs::weakly_canonical(fs::absolute(other, error), error);
}

void refuse_if_same(const NamedFile& output, const NamedFile& other) {
  if (!is_same_regular_file(output.path, other.path)) return;
  throw Failure(fmt::format("{} {} would overwrite {} {}", output.role, output.path.string(), other.role,
                            other.path.string()),
                fmt::format("give {} another name", output.role), exit_code::usage);
}

}  // namespace

std::vector<NamedFile> as_role(const std::vector<fs::path>& paths, const std::string& role) {
  std::vector<NamedFile> files;
  files.reserve(paths.size());
  for (const fs::path& path : paths) files.push_back({path, role});
  return files;
}

NamedFiles files_of(const SessionOptions& session) {
  NamedFiles files{.inputs = {{"/dev/stdin", "the standard input,"}}};
  if (const auto program = session.command.empty() ? std::nullopt : find_program(session.command.front()))
    files.inputs.push_back({*program, "the program"});
  if (session.trace.empty()) return files;
  const NamedFile& trace = files.outputs.emplace_back(NamedFile{expand_pattern(session.trace), "the trace"});
  refuse_if_same(trace, {"/dev/stderr", "the text report on"});
  return files;
}

void refuse_overwrites(const NamedFiles& files) {
  for (auto output = files.outputs.begin(); output != files.outputs.end(); ++output) {
    for (const NamedFile& input : files.inputs) refuse_if_same(*output, input);
    for (auto earlier = files.outputs.begin(); earlier != output; ++earlier) {
      // Several reports may share a descriptor such as /dev/stdout, where each is added after the last.
      if (output->role != earlier->role || !own_descriptor(output->path)) refuse_if_same(*output, *earlier);
    }
  }
}

}  // namespace rdmasan
