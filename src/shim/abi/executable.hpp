#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>

// Finds out what would keep the shim out of a program. rdmasan checks the command, and the shim checks every
// exec, so this code uses only what is safe in a vfork child.
namespace rdmasan::shim {

enum class Obstacle : std::uint8_t {
  none,
  environment,
  user,
  name_space,
  privileged,
  static_link,
  other_abi
};

inline Obstacle obstacle_in_elf(int fd) {
  Elf64_Ehdr header{};
  // A script's interpreter gets the shim like any other program.
  if (::pread(fd, &header, sizeof header, 0) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return Obstacle::none;
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return Obstacle::other_abi;
  Elf64_Phdr segment{};
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    if (::pread(fd, &segment, sizeof segment, static_cast<off_t>(header.e_phoff + i * sizeof segment)) > 0 &&
        segment.p_type == PT_INTERP)
      return Obstacle::none;
  }
  return Obstacle::static_link;
}

// Returns false only if the id is surely missing from this process's user namespace.
inline bool may_be_mapped(uid_t id) {
  std::array<char, 512> map{};  // each line has a range's first id here, its first id outside, and its length
  const int fd = ::open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return true;
  const ssize_t size = ::read(fd, map.data(), map.size());
  ::close(fd);
  if (size <= 0 || static_cast<std::size_t>(size) == map.size()) return true;
  std::array<std::uint64_t, 3> range{};
  for (const char* at = map.data(); *at != '\0'; at += std::strspn(at, "\n")) {
    for (std::uint64_t& number : range) {
      const auto [end, error] = std::from_chars(at + std::strspn(at, " "), map.data() + size, number);
      if (error != std::errc()) return true;
      at = end;
    }
    if (id - range[0] < range[2]) return true;
  }
  return false;
}

inline Obstacle obstacle_in_file(const char* path) {
  struct stat status {};
  if (::stat(path, &status) != 0) return Obstacle::none;
  const bool sets_id = ((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
                       ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid());
  // The dynamic linker ignores LD_PRELOAD for a program that gains privileges. It gains none from an owner
  // who is outside the user namespace, as the host's root is for a rootless container.
  if ((sets_id && may_be_mapped(status.st_uid)) ||
      (::getuid() != 0 && ::getxattr(path, "security.capability", nullptr, 0) > 0))
    return Obstacle::privileged;
  // The dynamic linker itself, as `ldd` runs it, has no interpreter but does read LD_PRELOAD.
  if (std::strstr(path, "/ld-linux") != nullptr) return Obstacle::none;
  const int fd = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return Obstacle::none;
  const Obstacle obstacle = obstacle_in_elf(fd);
  ::close(fd);
  return obstacle;
}

}  // namespace rdmasan::shim
