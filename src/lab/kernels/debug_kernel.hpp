#pragma once

#include "lab/kernels/kernel.hpp"

namespace rdmasan::lab {

// Builds the kernel of share/lab/debug.config from Debian's newest source, unless the cache has it already.
Kernel debug_kernel(const Cache& cache, Archive& archive);

}  // namespace rdmasan::lab
