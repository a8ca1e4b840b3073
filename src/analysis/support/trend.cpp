#include "analysis/support/trend.hpp"

#include <algorithm>
#include <functional>

namespace rdmasan {
namespace {

constexpr std::uint64_t min_rise = 8;

Time window_of(std::size_t scale) { return Time(std::chrono::seconds(1)) * (1 << 2 * scale); }

}  // namespace

Trend::Trend(Time start) {
  for (Scale& scale : scales_) scale.start = start;
}

void Trend::advance(Time now) {
  for (std::size_t i = 0; i < scales_.size(); ++i) {
    Scale& scale = scales_[i];
    scale.min = std::min(scale.min, min_);
    if (now - scale.start < window_of(i)) continue;
    std::shift_left(scale.floors.begin(), scale.floors.end(), 1);
    scale.floors.back() = scale.min;
    scale.filled = std::min(scale.filled + 1, windows);
    scale.min = count_;
    scale.start = now;
  }
  min_ = count_;
}

std::optional<Trend::Rise> Trend::rise() const {
  for (std::size_t i = scales_.size(); i-- > 0;) {
    const Scale& scale = scales_[i];
    const auto& floors = scale.floors;
    if (scale.filled < windows ||
        std::adjacent_find(floors.begin(), floors.end(), std::greater_equal()) != floors.end())
      continue;
    // The floors are of past windows, so the present one must be higher too. The late rise must be at least
    // half the early one, because a cache rises more and more slowly as it fills.
    const std::uint64_t newest = std::min(scale.min, min_);
    if (newest <= floors.back()) continue;
    const std::uint64_t early = floors[2] - floors[0];
    const std::uint64_t late = newest - floors[3];
    if (newest - floors[0] >= min_rise && late * 2 >= early)
      return Rise{floors[0], newest, window_of(i) * windows, scale.start - window_of(i) * windows};
  }
  return std::nullopt;
}

}  // namespace rdmasan
