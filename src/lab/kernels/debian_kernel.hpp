#pragma once

#include "lab/kernels/kernel.hpp"

namespace rdmasan::lab {

// Returns whether the name is `debian`, or `debian-` and a series.
bool names_debian_kernel(std::string_view name);

// Fetches the kernel into the cache if need be. A series that the host's release lacks comes from another
// suite.
Kernel debian_kernel(const std::string& name, const Cache& cache, Archive& archive);

// Returns the archive in which to look for a series that the host's release lacks.
Archive other_suites_with(const std::string& series, Archive& host_archive);

// Returns the name with the highest version in it, or nothing if there is no name.
std::string newest_of(const Archive::Names& names);

}  // namespace rdmasan::lab
