#pragma once

#include <vector>

#include "lab/catalogue/bug.hpp"
#include "lab/kernels/kernel.hpp"

namespace rdmasan::lab {

// The bug's modules, or its control's, built from the source of this very kernel, which is one of Debian's.
std::vector<fs::path> rebuild_modules(const Bug& bug, bool control, const Kernel& kernel, const Cache& cache,
                                      Archive& archive);

}  // namespace rdmasan::lab
