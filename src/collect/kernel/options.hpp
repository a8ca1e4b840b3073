#pragma once

#include <vector>

#include "base/files.hpp"

namespace rdmasan::kernel {

struct CollectorOptions {
  std::size_t ring_bytes = 16 << 20;  // a power of two
  std::vector<fs::path> debug_folders;
  bool all_checks = true;  // false for --checks lifecycle, which probes neither I/O nor the allocator
};

}  // namespace rdmasan::kernel
