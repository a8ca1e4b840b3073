#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <vector>

#include "collect/kernel/bpf/map_values.h"
#include "model/ids.hpp"

namespace rdmasan::kernel {

// Counts the frees that no probe has seen. Each may have left a freed block in the map.
class LostFrees {
 public:
  void sample(std::uint64_t now_ns, std::int64_t total) {
    if (totals_.empty() || totals_.rbegin()->second != total) totals_[now_ns] = total;
    // Without an old sample, more frees seem to have been lost since its time, which can only withhold a
    // finding.
    if (constexpr std::size_t max_samples = 4096; totals_.size() > max_samples) {
      auto kept = totals_.begin();
      for (std::size_t i = 0; i < max_samples / 4; ++i) kept = totals_.erase(std::next(kept));
    }
  }
  std::uint64_t since(std::uint64_t time_ns) const {
    if (totals_.empty()) return 0;
    auto before = totals_.upper_bound(time_ns);
    if (before != totals_.begin()) --before;
    return std::max<std::int64_t>(0, totals_.rbegin()->second - before->second);
  }

 private:
  std::map<std::uint64_t, std::int64_t> totals_;
};

// One reading of the map of blocks, with what it takes to understand it.
struct BlockReading {
  std::vector<std::pair<std::uint64_t, block>> blocks;  // by address
  Time now{};
  std::chrono::nanoseconds origin{};  // the session's start on the kernel's clock
  std::function<StackId(std::uint64_t)> stack_of;
  const LostFrees& lost_frees;

  Time allocated(const block& memory) const {
    return std::max(Time(),
                    std::chrono::duration_cast<Time>(std::chrono::nanoseconds(memory.allocated_ns) - origin));
  }
  // Returns whether so many blocks, none older than `first`, may all have been freed unseen.
  bool may_be_freed(std::uint64_t count, Time first) const {
    return count <= lost_frees.since((first + origin).count());
  }
};

}  // namespace rdmasan::kernel
