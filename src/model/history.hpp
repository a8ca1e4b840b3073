#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/ids.hpp"
#include "model/resource.hpp"

namespace rdmasan {

// A moment by the wall clock, which lets sessions from several hosts be laid over each other.
using WallTime = std::chrono::sys_time<Time>;

inline WallTime wall_time() { return std::chrono::time_point_cast<Time>(std::chrono::system_clock::now()); }

// Records how many objects were alive over time. Sample i is taken at `(first + i) * step`. Since `step` is a
// power of two, the samples of two histories line up when they are merged.
struct History {
  static constexpr std::size_t max_samples = 1024;
  static constexpr std::size_t max_marks = 200;

  struct Mark {
    WallTime time;
    std::string text;
  };

  WallTime began{};
  Time step{128};
  std::int64_t first = 0;
  std::size_t samples = 0;
  std::map<std::pair<Resource, std::string>, std::vector<std::uint64_t>> series;  // by kind and owner
  std::vector<Mark> marks;

  WallTime time_of(std::size_t sample) const {
    return WallTime(step * (first + static_cast<std::int64_t>(sample)));
  }
};

// Adds `other` to `history`. A history that ends earlier than the other one keeps its last counts.
void merge(History& history, const History& other);

}  // namespace rdmasan
