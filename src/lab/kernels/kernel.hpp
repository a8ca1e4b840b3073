#pragma once

#include <string>

#include "lab/kernels/archive.hpp"

namespace rdmasan::lab {

struct Kernel {
  std::string release;  // what `uname -r` prints
  fs::path image;
  fs::path config;                 // empty if it was not found
  fs::path modules;                // holds modules.order, modules.builtin and the files that the former names
  fs::path tree;                   // the build tree, if the kernel is run from there
  fs::path root;                   // the folder into which its packages were unpacked, if they were
  std::string package_version;     // empty unless the lab has fetched it from Debian
  bool is_of_other_suite = false;  // it comes from a suite of Debian that the host does not use
};

// Returns "6.12" for "6.12.122+deb12-amd64".
std::string series_of(std::string_view release);

// `name` is the value of --kernel, and `modules` that of --kernel-modules.
Kernel find_kernel(const std::string& name, const fs::path& modules, const Cache& cache, Archive& archive);

// Each of these describes a kernel that is on this machine, and throws if a part of it is missing.
Kernel tree_kernel(const fs::path& tree);
Kernel unpacked_kernel(const fs::path& root);

// Returns the names under which one of Debian's kernels can start without a download.
std::vector<std::string> cached_kernels(const Cache& cache);

}  // namespace rdmasan::lab
