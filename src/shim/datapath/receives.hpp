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

// Returns the receive that the QP's next completion is for, or null. The completion must not be counted yet.
[[gnu::always_inline]] inline const Posted* next_receive(const Queue& qp, std::uint64_t wr_id) {
  const Queue* holder = qp.has_srq ? qp.srq : &qp;
  if (holder == nullptr) return nullptr;
  const Posted& posted =
      posted_at(*holder, qp.receives_completed + qp.receives_flushed + qp.receives_dropped, wr_id);
  return posted.wr_id == wr_id ? &posted : nullptr;
}

// `written` is how many bytes of its buffers the completion is known to have used.
void check_completed_receive(Queue& qp, Posted posted, bool succeeded, std::uint32_t written, Api api);

// Looks for signs that the CQ, which was full and is empty now, has lost completions of receives.
void check_filled_cq(Cq& cq, const ibv_cq& plain, Api api);

}  // namespace rdmasan::shim
