#pragma once

#include "shim/datapath/in_flight.hpp"

// The accounting that ibv_post_send and the ibv_wr_* family share. Callers hold the queue's `posting` lock.
namespace rdmasan::shim {

[[gnu::always_inline]] inline bool is_counted_in_cq(const Queue& queue) {
  return queue.send_cq != nullptr && queue.send_cq->can_overrun.load(relaxed) &&
         !queue.is_untracked.load(relaxed);
}

// Returns whether one more send needs no more than its entry in the ring.
[[gnu::always_inline]] inline bool has_room(const Queue& queue, bool is_signaled) {
  return queue.next_head - queue.tail.load(std::memory_order_acquire) < queue.depth &&
         !(is_signaled && is_counted_in_cq(queue));
}

// Adds a send to the ring, unseen by pollers until `publish_sends`. An overflow ends the tracking for good.
inline Sent& append_send(Queue& queue, std::uint64_t wr_id, unsigned opcode, unsigned flags) {
  if (queue.next_head - queue.tail.load(std::memory_order_acquire) > queue.mask) [[unlikely]] {
    // Pollers must be out of the ring before it is overwritten.
    const std::lock_guard locked(queue.polling);
    queue.is_untracked.store(true, relaxed);
    queue.tail.store(queue.next_head, relaxed);
  }
  const bool signaled = queue.signals_all || (flags & IBV_SEND_SIGNALED) != 0;
  const bool counted = signaled && is_counted_in_cq(queue);
  return queue.at(queue.next_head++) = {wr_id,    {},     0, queue.site, static_cast<std::uint8_t>(opcode),
                                        signaled, counted};
}

inline void add_need(Sent& sent, const Handle* handle) {
  if (handle != nullptr && handle != sent.needs[0]) sent.needs[sent.needs[0] == nullptr ? 0 : 1] = handle;
}

constexpr bool writes_local_memory(unsigned opcode) {
  return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
         opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

inline void add_sges(Queue& queue, Sent& sent, const ibv_sge* sges, std::size_t count, Api api) {
  const bool is_written = writes_local_memory(sent.opcode);
  for (std::size_t i = 0; i < count; ++i) {
    if (const Region* region = check_sge(queue, sges[i], is_written, api)) add_need(sent, region->mr);
    sent.length += sges[i].length;
  }
}

void count_in_cq(Queue& queue, std::int64_t sends, Api api);
void emit_if_full_of_unsignaled(Queue& queue, std::uint64_t outstanding, Api api);
// Takes back the sends from `taken_until` on, which the provider refused, and reports an overfull queue.
void reconcile_post(Queue& queue, std::uint64_t taken_until, std::uint64_t outstanding, int result, Api api);

// Shows the appended sends to pollers, and returns how many slots are now taken. It must come before the call
// of the provider, since another thread may poll the completions before that call returns.
inline std::uint64_t publish_sends(Queue& queue, Api api) {
  std::int64_t counted = 0;
  for (std::uint64_t i = queue.head.load(relaxed); i < queue.next_head; ++i) {
    queue.signaled += queue.at(i).signaled ? 1 : 0;
    queue.messages += receives_needed(queue.at(i).opcode);
    counted += queue.at(i).counted ? 1 : 0;
  }
  if (counted > 0) count_in_cq(queue, counted, api);
  queue.head.store(queue.next_head, std::memory_order_release);
  keep_busy(queue);
  const std::uint64_t outstanding = queue.next_head - queue.tail.load(relaxed);
  if (outstanding > queue.depth) [[unlikely]]
    emit_if_full_of_unsignaled(queue, outstanding, api);
  return outstanding;
}

}  // namespace rdmasan::shim
