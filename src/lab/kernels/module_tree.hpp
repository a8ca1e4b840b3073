#pragma once

#include <vector>

#include "lab/kernels/cache.hpp"
#include "lab/kernels/kernel.hpp"

namespace rdmasan::lab {

// Makes the guest's /lib/modules/RELEASE: links to the kernel's modules, indexed by depmod. Each replacement
// takes the place of the module of its name, and of two with one name the later wins.
fs::path module_tree(const Kernel& kernel, const std::vector<fs::path>& replacements, const Cache& cache);

}  // namespace rdmasan::lab
