#pragma once

#include "analysis/support/fate.hpp"

namespace rdmasan {

// Decides how long `watch` waits for pending releases after its command has ended. It reads no clock.
struct SettlePolicy {
  // Even with nothing left alive, the command may have queued work that has not begun yet.
  static constexpr Time min_quiet = std::chrono::milliseconds(300);

  Time began;
  Time limit;

  bool has_time_left(Time now) const { return now - began < limit; }
  bool is_worth_announcing(Time now) const { return now - began > quiet_period; }
  // Returns whether the wait may end before its limit. `last_change` is when an object last came or went.
  bool has_settled(Wait wait, Time last_change, Time now) const {
    if (wait == Wait::no_longer) return now - last_change >= min_quiet;
    return wait == Wait::until_quiet && now - std::max(last_change, began) >= quiet_period;
  }
};

}  // namespace rdmasan
