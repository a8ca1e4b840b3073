#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/ids.hpp"
#include "model/resource.hpp"

namespace rdmasan {

// Since 1970, so that sessions from several hosts can be laid over each other.
using WallTime = std::chrono::sys_time<Time>;

// How many objects were alive over time. Sample i is from the moment `(first + i) * step`, and `step` is a
// power of two, so histories merge exactly.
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

// Adds them up. After its last sample, a history stays as it ended.
void merge(History& history, const History& other);

}  // namespace rdmasan
