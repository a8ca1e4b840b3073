#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/files.hpp"

namespace rdmasan::lab {

// An archive in the "newc" format, the one that the kernel unpacks.
class Cpio {
 public:
  void add(std::string_view name, mode_t mode, std::string_view contents = {}, dev_t device = 0);
  std::string finish();

 private:
  std::string bytes_;
  unsigned inode_ = 0;
};

// The settings for share/lab/guest/init.sh. Paths are the host's.
struct GuestSettings {
  fs::path modules;
  fs::path shared_folder;                // empty: none is writable
  fs::path package_layer;                // empty: none
  std::vector<fs::path> needed_folders;  // shown even where the guest's own /run or /dev would hide them
  bool soft_roce = true;
};

std::string make_initramfs(const fs::path& busybox, const GuestSettings& settings);

}  // namespace rdmasan::lab
