#pragma once

#include <string>
#include <vector>

#include "lab/kernels/cache.hpp"
#include "lab/kernels/kernel.hpp"

namespace rdmasan::lab {

// "nvme_rdma" for "drivers/nvme/host/nvme-rdma.ko.xz".
std::string module_name(const fs::path& file);

// The guest's /lib/modules/RELEASE: links to the kernel's modules, indexed by depmod. Each replacement takes
// the place of the module of its name, and of two with one name the later wins.
fs::path module_tree(const Kernel& kernel, const std::vector<fs::path>& replacements, const Cache& cache);

// The files to load for these modules, dependencies first. One that modules.dep lacks is taken to be built
// in.
std::vector<std::string> load_order(std::string_view modules_dep, const std::vector<std::string>& names);

}  // namespace rdmasan::lab
