#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "shim/runtime/support.hpp"

// Reading /proc from inside a hook, with no heap and no call that another library may have wrapped.
namespace rdmasan::shim {

// Passes the start of each line of a file to `visit`, until that returns false.
void read_lines(const char* path, const auto& visit) {
  const KeepErrno keep;
  const long fd = ::syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  std::array<char, 512> piece{};
  std::array<char, 256> line{};
  std::size_t length = 0;
  bool goes_on = true;
  for (long size = 0; goes_on && (size = ::syscall(SYS_read, fd, piece.data(), piece.size())) > 0;) {
    for (long i = 0; goes_on && i < size; ++i) {
      if (piece[i] != '\n') {
        if (length + 1 < line.size()) line[length++] = piece[i];
        continue;
      }
      line[std::exchange(length, 0)] = '\0';
      goes_on = visit(line.data());
    }
  }
  if (fd >= 0) ::syscall(SYS_close, fd);
}

// Two shared mappings with the same backing have the same pages at the same addresses.
struct Backing {
  bool is_shared;
  Word device, inode;
  Word origin;  // the address at which the file would begin
  bool operator==(const Backing&) const = default;
};

struct Mapping {
  Word from, to;
  bool is_readable, is_writable;
  Backing backing;
  const char* line;  // of /proc/self/maps
};

// Passes each mapping that overlaps the range to `visit`, lowest first, until that returns false.
void for_each_mapping(Word from, Word to, const auto& visit) {
  read_lines("/proc/self/maps", [&](const char* line) {
    char* rest = nullptr;
    const auto next = [&](int base) { return std::strtoull(rest + 1, &rest, base); };
    Mapping mapping{.from = std::strtoull(line, &rest, 16), .to = next(16), .line = line};
    if (mapping.to <= from || mapping.from >= to) return mapping.to <= from;
    mapping.is_readable = rest[1] == 'r';
    mapping.is_writable = rest[2] == 'w';
    mapping.backing.is_shared = rest[4] == 's';
    rest += 5;
    mapping.backing.origin = mapping.from - next(16);
    mapping.backing.device = next(16) << 32;
    mapping.backing.device |= next(16);
    mapping.backing.inode = next(10);
    return visit(mapping);
  });
}

}  // namespace rdmasan::shim
