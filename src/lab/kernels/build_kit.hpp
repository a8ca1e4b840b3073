#pragma once

#include "lab/kernels/kernel.hpp"

namespace rdmasan::lab {

// What it takes to build modules for one kernel.
struct BuildKit {
  fs::path output;    // the build tree, or the headers, which hold the .config
  fs::path headers;   // the folder with kbuild's Makefile; it differs from `output` in Debian's headers
  fs::path source;    // a folder or a tarball; empty if the source is not at hand
  fs::path programs;  // a folder with the kernel's own compiler; empty if the host's is used
};

// Downloads the kit if the kernel is Debian's. `scratch` gets a copy of it if kbuild cannot work in its path.
BuildKit build_kit(const Kernel& kernel, const fs::path& scratch, const Cache& cache, Archive& archive);

// Kbuild cannot work in a path that make or a shell would split or expand.
bool suits_kbuild(const fs::path& path);

// Runs make with one job for each core, and throws a Failure that reads "cannot <action>".
void run_make(const std::vector<std::string>& arguments, const fs::path& programs, const std::string& action,
              const std::string& remedy);

}  // namespace rdmasan::lab
