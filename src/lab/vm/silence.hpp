#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace rdmasan::lab {

// How long we have listened to a guest without hearing from it. Time in which we were not running (Ctrl-Z, a
// suspended laptop) is no evidence against the guest, so a long gap between ticks counts as a short one.
class Silence {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr int tick_ms = 200;

  Clock::duration tick(Clock::time_point now = Clock::now()) {
    return total_ += std::min<Clock::duration>(now - std::exchange(last_, now), std::chrono::seconds(1));
  }
  void reset() { total_ = {}; }

 private:
  Clock::time_point last_ = Clock::now();
  Clock::duration total_{};
};

}  // namespace rdmasan::lab
