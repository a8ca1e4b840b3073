#pragma once

#include <sys/stat.h>

#include <array>
#include <compare>
#include <cstdint>
#include <string_view>

namespace rdmasan {

// Distinguishes one build of a program or library from the next one at the same path. The shim fills it in.
struct FileIdentity {
  std::array<char, 64> build_id_bytes{};
  std::uint8_t build_id_size = 0;
  std::array<std::int64_t, 4> stamp{};  // only for a file that has no build id

  std::string_view build_id() const {
    return std::string_view(build_id_bytes.data(), build_id_bytes.size()).substr(0, build_id_size);
  }
  auto operator<=>(const FileIdentity&) const = default;
};

// Its inode, size and time of change. All zeroes if there is no such file.
inline std::array<std::int64_t, 4> stamp_of(const char* path) {
  struct stat status {};
  if (::stat(path, &status) != 0) return {};
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

}  // namespace rdmasan
