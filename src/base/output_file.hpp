#pragma once

#include "base/files.hpp"

// Files that the user has named for rdmasan's output, and that nobody else's must end up in.
namespace rdmasan {

// The descriptor of ours that the path stands for, as /dev/stdout does. Opening it anew would write over what
// others have printed there.
std::optional<int> own_descriptor(const fs::path& path);

// Opens the file for writing, with its contents intact. For as long as it stays open, any other rdmasan is
// refused it, and so is another rank of the same job afterwards. `what` names it in errors, such as "the
// trace".
UniqueFd claim_output(const fs::path& path, std::string_view what, mode_t mode);

// An output that is written whole.
class OutputFile {
 public:
  // Throws if it cannot be written, so that this is known before a long workload and not after.
  explicit OutputFile(fs::path path);

  // A pipe, a device or one of our own descriptors, which can be written only once.
  bool is_stream() const { return is_stream_; }
  void write(std::string_view contents);
  // The same, but even on a full disk nothing of the old contents is left.
  void overwrite(std::string_view contents);

 private:
  fs::path path_;
  std::optional<int> descriptor_;
  bool is_stream_;
  UniqueFd claim_;
};

}  // namespace rdmasan
