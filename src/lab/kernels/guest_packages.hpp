#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/kernels/archive.hpp"

// Programs that a guest needs and the host should not have to install.
namespace rdmasan::lab {

// One on PATH that needs no shared library, as the initramfs has none.
std::optional<fs::path> host_static_busybox();
fs::path static_busybox(const Cache& cache, Archive& archive);

// A root folder with these packages and the libraries that the host lacks for them, to be laid under the
// host's files. Empty if it is not in the cache, and is not `wanted` or cannot come from apt.
fs::path package_layer(std::vector<std::string> packages, bool wanted, const Cache& cache, Archive& archive);

}  // namespace rdmasan::lab
