#pragma once

#include "session/options.hpp"

namespace rdmasan {

struct NamedFile {
  fs::path path;
  std::string role;  // how an error message refers to the file, such as "the log"
};

// The files that one command reads and writes.
struct NamedFiles {
  std::vector<NamedFile> inputs;
  std::vector<NamedFile> outputs;
};

std::vector<NamedFile> as_role(const std::vector<fs::path>& paths, const std::string& role);
// Returns the program and its standard input as the inputs, and the trace as the output.
NamedFiles files_of(const SessionOptions& session);

// Throws if an output is the same file as an input or as another output, even under another name.
void refuse_overwrites(const NamedFiles& files);

}  // namespace rdmasan
