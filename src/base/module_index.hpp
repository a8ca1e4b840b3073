#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.hpp"

struct kmod_ctx;

namespace rdmasan {

// Returns "nvme_rdma" for "drivers/nvme/host/nvme-rdma.ko.xz".
std::string module_name(const fs::path& file);
// Returns what `modinfo -F` would print, or nothing if the file is not a module.
std::string module_field(const fs::path& file, std::string_view field);

// The modules that depmod has indexed in a folder. The default folder is the running kernel's.
class ModuleIndex {
 public:
  explicit ModuleIndex(const fs::path& folder = {});

  // Returns the files to load for a module, with its own last. A built-in or unknown module has none.
  std::vector<fs::path> files_of(const std::string& name) const;
  // Loads a module and its dependencies, as modprobe does. Returns 0, or a negative errno.
  int load(const std::string& name, bool dry_run = false) const;

 private:
  std::shared_ptr<kmod_ctx> context_;
};

}  // namespace rdmasan
