#pragma once

#include "base/files.hpp"

namespace rdmasan {

// The root folder of a process in a container. Its files can be read even after the container has ended.
class RootFolder {
 public:
  // `mounts` is the mount namespace. Holding it keeps the kernel from unmounting what is below the root.
  RootFolder(UniqueFd root, UniqueFd mounts) : root_(std::move(root)), mounts_(std::move(mounts)) {}

  // Opens a regular file as that process would find it: no link leads out of the root.
  UniqueFd open(const fs::path& path) const;

 private:
  UniqueFd root_;
  UniqueFd mounts_;
};

// A path that leads to the file for as long as the descriptor is open.
fs::path path_of(const UniqueFd& file);

}  // namespace rdmasan
