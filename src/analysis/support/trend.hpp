#pragma once

#include <array>
#include <optional>

#include "model/ids.hpp"

namespace rdmasan {

// Follows the floor of a count over time: its least value in each of the last few windows, for windows of a
// second, four seconds and so on up to about an hour. A count that only swings has a flat floor.
class Trend {
 public:
  struct Rise {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    Time over{};
    Time began{};
  };

  explicit Trend(Time start);

  void set(std::uint64_t count) {
    count_ = count;
    min_ = std::min(min_, count);
  }
  std::uint64_t count() const { return count_; }

  // This must be called at least once a second.
  void advance(Time now);
  // Returns the rise over the longest windows in which the floor rose each time and did not tail off.
  std::optional<Rise> rise() const;

 private:
  static constexpr std::size_t windows = 5;

  struct Scale {
    Time start{};
    std::uint64_t min = 0;
    std::array<std::uint64_t, windows> floors{};  // oldest first
    std::size_t filled = 0;
  };

  std::array<Scale, 7> scales_{};
  std::uint64_t count_ = 0;
  std::uint64_t min_ = 0;  // the lowest count since the last call of `advance`
};

}  // namespace rdmasan
