#pragma once

#include "shim/datapath/queues.hpp"

// What posted receives point into. Many programs give up their buffers just before they destroy the QP, so a
// loss is reported only once a message has met it.
namespace rdmasan::shim {

// A receive queue completes in order, so a receive's place in the table is its number. Those of an SRQ or of
// EFA do not, and are placed by their wr_id.
inline Posted& posted_at(const Queue& queue, std::uint64_t number, std::uint64_t wr_id) {
  return queue.posted[(queue.is_unordered ? hash_of(wr_id) >> 32 : number) & queue.posted_mask];
}

// Returns the place of a new receive, with no buffers yet. Returns null if its completion could not be told
// from another's.
inline Posted* add_receive(const Queue& queue, std::uint64_t number, std::uint64_t wr_id) {
  Posted& posted = posted_at(queue, number, wr_id);
  const bool may_repeat = queue.is_unordered && posted.wr_id == wr_id && posted.time >= queue.born_at;
  posted.regions = {};
  if (may_repeat && std::atomic_ref(posted.pending).fetch_add(1, relaxed) > 0) return nullptr;
  if (!may_repeat) posted.pending = 1;
  posted.wr_id = wr_id;
  posted.time = region_clock.load(relaxed);
  return &posted;
}

// Returns the receive that the QP's next completion is for, or null. That must not have been counted yet.
[[gnu::always_inline]] inline Posted* next_receive(const Queue& qp, std::uint64_t wr_id) {
  const Queue* holder = qp.has_srq ? qp.srq : &qp;
  if (holder == nullptr) return nullptr;
  Posted& posted =
      posted_at(*holder, qp.receives_completed + qp.receives_flushed + qp.receives_dropped, wr_id);
  return posted.wr_id == wr_id ? &posted : nullptr;
}

[[gnu::always_inline]] inline void retire_receive(const Queue& qp, Posted* posted) {
  if (posted != nullptr && (qp.has_srq || qp.is_unordered))
    std::atomic_ref(posted->pending).fetch_sub(1, relaxed);
}

// `written` is how many bytes of its buffers the completion is known to have used.
void check_completed_receive(Queue& qp, Posted posted, bool succeeded, std::uint32_t written, Api api);

// Looks for signs that the CQ, which was full and is empty now, has lost completions of receives.
void check_filled_cq(Cq& cq, const ibv_cq& plain, Api api);

}  // namespace rdmasan::shim
