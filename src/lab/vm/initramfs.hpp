#pragma once

#include <vector>

#include "base/files.hpp"

namespace rdmasan::lab {

// The settings for share/lab/guest/init.sh. Paths are the host's.
struct GuestSettings {
  fs::path modules;
  fs::path config;                       // the kernel's, if it is known
  fs::path shared_folder;                // the one writable folder, if any
  fs::path package_layer;                // the unpacked guest packages, if any
  std::vector<fs::path> needed_folders;  // shown even where the guest's own /run or /dev would hide them
  bool soft_roce = true;
  bool has_disk = false;
};

void write_initramfs(const fs::path& path, const fs::path& busybox, const GuestSettings& settings);

}  // namespace rdmasan::lab
