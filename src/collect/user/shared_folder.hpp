#pragma once

#include <vector>

#include "base/files.hpp"

namespace rdmasan::user {

// The folder of --share, which the user mounts in a container. It is removed on destruction.
// Every user may read the shim and reach the socket in it, but only its owner may read the key.
class SharedFolder {
 public:
  SharedFolder(const fs::path& path, const fs::path& shim);

  const fs::path& shim() const { return shim_; }
  fs::path socket() const { return *path_ / "socket"; }
  // Writes the file `env`, with a line for each NAME=VALUE.
  void write_environment(const std::vector<std::string>& settings) const;

 private:
  struct Remove {
    void operator()(const fs::path* folder) const;
  };

  std::unique_ptr<const fs::path, Remove> path_;
  fs::path shim_;
};

}  // namespace rdmasan::user
