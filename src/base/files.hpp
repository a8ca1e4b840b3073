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

// Returns nothing, with errno set, if the file cannot be read. `read_file` throws a Failure instead.
std::optional<std::string> try_read_file(const fs::path& path);
std::string read_file(const fs::path& path);
// Fills the buffer unless the file ends first, and returns the count. On an error it only sets errno.
std::optional<std::size_t> read_fully(int fd, std::span<char> buffer);

// Returns false, with errno set, if not everything could be written.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

// Replaces a file atomically, or writes to a device or pipe in place, and returns it still open. `prepare` is
// called with the new file's descriptor before that file is renamed into place.
UniqueFd replace_file(const fs::path& path, std::string_view contents,
                      const std::function<void(int)>& prepare = {});

// Searches PATH and the sbin folders. A name with a slash in it is returned as it is.
std::optional<fs::path> find_program(std::string_view name);
fs::path own_executable();
// Finds a file such as "lib/rdmasan/…" relative to our executable, in a build folder or under any prefix.
fs::path installed_file(const fs::path& relative);

// Makes a private folder, and removes it with its contents on destruction.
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
