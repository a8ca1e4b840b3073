#pragma once

#include "shim/datapath/anomalies.hpp"

// Finds the uncollected sends that need an MR or an AH. Only the QPs that have posted lately are searched.
namespace rdmasan::shim {

void mark_busy(Queue& queue);

// Each post must call this, once its sends are published.
inline void keep_busy(Queue& queue) {
  if (queue.activity.load(relaxed) != Activity::busy) [[unlikely]]
    mark_busy(queue);
}

// The caller holds `queues_lock`.
void mark_idle(Queue& queue);

// Counts the signaled sends that match, and whose completion has not been polled.
std::uint64_t count_uncollected(const Queue& queue, const auto& matters) {
  if (!sends_are_followed(queue)) return 0;
  std::uint64_t count = 0;
  for (std::uint64_t i = queue.tail.load(relaxed), end = queue.head.load(std::memory_order_acquire); i < end;
       ++i) {
    count += queue.at(i).signaled && matters(queue.at(i)) ? 1 : 0;
  }
  return count;
}

void emit_if_in_flight(const Handle& handle, std::uint32_t stack);

}  // namespace rdmasan::shim
