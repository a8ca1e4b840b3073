#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/unique_fd.hpp"
#include "cpu_lab.hpp"

namespace rdmasan::lab {

// $RDMASAN_CACHE, else rdmasan in $XDG_CACHE_HOME or ~/.cache.
fs::path default_cache_folder();

// A short name for these contents, for use in an entry's name.
std::string digest(const std::vector<std::string>& contents);

// Folders that are made once and never change. Any number of labs may share one cache.
class Cache {
 public:
  using Fill = std::function<void(const fs::path& draft)>;

  explicit Cache(const fs::path& folder = default_cache_folder() / cpu::cache_subfolder);

  const fs::path& folder() const { return folder_; }
  bool has(const std::string& name) const;
  // Returns the entry's folder. `fill` makes an absent one under another name, so it never appears in part.
  fs::path entry(const std::string& name, const Fill& fill) const;
  // Waits until no other process holds this name. Closing the descriptor releases it.
  [[nodiscard]] UniqueFd lock(const std::string& name) const;
  void drop_unused(std::string_view prefix, std::chrono::hours age) const;

 private:
  fs::path folder_;
};

}  // namespace rdmasan::lab
