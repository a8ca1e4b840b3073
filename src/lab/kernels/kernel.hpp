#pragma once

#include <string>

#include "lab/kernels/archive.hpp"

namespace rdmasan::lab {

struct Kernel {
  std::string release;  // what `uname -r` prints
  fs::path image;
  fs::path config;
  fs::path modules;             // holds modules.order, modules.builtin and the files that the former names
  fs::path tree;                // empty for one of Debian's
  std::string package_version;  // empty for a tree
};

// "6.12" for "6.12.122+deb12-amd64".
std::string series_of(std::string_view release);

// `name` is debian, debian-SERIES or the path of a build tree.
Kernel find_kernel(const std::string& name, const Cache& cache, Archive& archive);

// The names under which one of Debian's can start without a download.
std::vector<std::string> cached_kernels(const Cache& cache);

}  // namespace rdmasan::lab
