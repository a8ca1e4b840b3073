#pragma once

#include <string>
#include <vector>

#include "session/options.hpp"

namespace rdmasan {

struct NamedFile {
  fs::path path;
  std::string role;  // "the log"
};

// The files that one command reads and writes.
struct NamedFiles {
  std::vector<NamedFile> inputs;
  std::vector<NamedFile> outputs;
};

std::vector<NamedFile> as_role(const std::vector<fs::path>& paths, const std::string& role);
// The program, what it has for its standard input, and the trace.
NamedFiles files_of(const SessionOptions& session);

// Throws if an output is also an input, or another output, under whatever name.
void refuse_overwrites(const NamedFiles& files);

}  // namespace rdmasan
