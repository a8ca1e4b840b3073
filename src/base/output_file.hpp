#pragma once

#include "base/files.hpp"

// Opens the output files that the user has named, and keeps two processes from writing the same one.
namespace rdmasan {

// If the path stands for one of our open descriptors, as /dev/stdout does, returns that descriptor. Opening
// such a path anew would write over what others have printed there.
std::optional<int> own_descriptor(const fs::path& path);

// Opens and locks the file without truncating it. Throws if another rdmasan has it open, or if another rank
// of this job has just written it. `what`, such as "the trace", names the file in errors.
UniqueFd claim_output(const fs::path& path, std::string_view what, mode_t mode);

// A report file, whose contents are replaced as a whole by each write.
class OutputFile {
 public:
  // Throws if the file cannot be written, so that this is known before a long workload and not after.
  explicit OutputFile(fs::path path);

  // A stream is a pipe, a device or one of our own descriptors. What was written to it cannot be replaced.
  bool is_stream() const { return is_stream_; }
  void write(std::string_view contents);
  // Works like `write`, but leaves nothing of the old contents even if the disk is full.
  void overwrite(std::string_view contents);

 private:
  fs::path path_;
  std::optional<int> descriptor_;
  bool is_stream_;
  UniqueFd claim_;
};

}  // namespace rdmasan
