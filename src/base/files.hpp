#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/unique_fd.hpp"

namespace rdmasan {

namespace fs = std::filesystem;

// Nothing if it cannot be read; errno then says why.
std::optional<std::string> try_read_file(const fs::path& path);
std::string read_file(const fs::path& path);
// Fills the buffer, unless the file ends first. Nothing after an error; errno then says why.
std::optional<std::size_t> read_fully(int fd, std::span<char> buffer);

// False, with errno set, if not everything could be written.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

// Readers see the old contents or the new, never a part. A device or pipe is written in place. `prepare` gets
// the new file before it has the name. Returns that file, still open.
UniqueFd replace_file(const fs::path& path, std::string_view contents,
                      const std::function<void(int)>& prepare = {});

// A name with a slash is a path already.
std::optional<fs::path> find_program(std::string_view name);
fs::path own_executable();

// A private folder that is removed with its contents.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(TemporaryFolder&& other) noexcept;
  TemporaryFolder& operator=(TemporaryFolder other) noexcept;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace rdmasan
