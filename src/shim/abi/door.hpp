#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// The door is a socket on which rdmasan listens. A process that cannot open the ring by its path gets it
// there, and one in a container makes itself known there, because the kernel then gives rdmasan its true pid.
namespace rdmasan::shim {

// Its value is two secrets and then the address: a path, or '@' and an abstract name. A process shows the
// first secret at the door, and expects the second in the ring, since anyone may take over a dead address.
inline constexpr const char* door_variable = "RDMASAN_DOOR";
using Secret = std::array<char, 32>;

// The answer is one byte, with the ring's descriptor.
struct Knock {
  Secret key{};
  // If this is not 0, the process is about to announce itself under this id. It then sends along its root
  // folder and, if it has /proc, its mount namespace.
  std::uint32_t process = 0;
};
inline constexpr std::size_t max_knock_descriptors = 2;

// Returns the size of the address, or 0 if the name does not fit.
inline socklen_t door_address(std::string_view name, sockaddr_un& address) {
  address = {.sun_family = AF_UNIX};
  if (name.empty() || name.size() >= sizeof address.sun_path) return 0;
  std::copy(name.begin(), name.end(), address.sun_path);
  if (name[0] == '@') address.sun_path[0] = '\0';
  return offsetof(sockaddr_un, sun_path) + name.size();
}

// What pids and paths mean to a process. A part is all zeroes if it cannot be told.
struct Surroundings {
  using File = std::array<std::uint64_t, 2>;
  File pids{}, mounts{}, root{};

  bool operator==(const Surroundings&) const = default;
};

inline Surroundings own_surroundings() {
  const auto identify = [](const char* path) {
    struct stat status {};
    return ::stat(path, &status) == 0 ? Surroundings::File{status.st_dev, status.st_ino}
                                      : Surroundings::File{};
  };
  return {identify("/proc/self/ns/pid"), identify("/proc/self/ns/mnt"), identify("/")};
}

}  // namespace rdmasan::shim
