#pragma once

#include "shim/datapath/queues.hpp"

// The checks of posts and polls. Only the emit functions unwind a stack or take the lock of the shared ring.
namespace rdmasan::shim {

// Sends the record, but only once for each queue and kind of anomaly.
void emit_anomaly(Queue& queue, Api api, AnomalyRecord record, const Handle* other = nullptr);

void emit_stale(Queue& queue, Anomaly anomaly, const Region& region, std::uint32_t lost_stack, Api api);
// Reports what is wrong with an SGE that `is_valid` has doubts about. Returns false if nothing is.
bool emit_bad_sge(Queue& queue, const ibv_sge& sge, const Region* region, bool is_written, Api api);
void emit_if_cq_lives_on(Cq* cq);

inline bool sends_are_followed(const Queue& queue) {
  return !queue.is_untracked.load(relaxed) && queue.send_cq != nullptr &&
         !queue.send_cq->is_blind.load(relaxed);
}

inline bool receives_are_followed(const Queue& queue) {
  return !queue.is_direct.load(relaxed) && (queue.srq == nullptr || !queue.srq->is_direct.load(relaxed)) &&
         queue.receive_cq != nullptr && !queue.receive_cq->is_blind.load(relaxed);
}

[[gnu::always_inline]] inline bool is_valid(const Region* region, const Queue& queue, const ibv_sge& sge,
                                            bool is_written) {
  return region != nullptr && region->health.load(std::memory_order_acquire) == Health::valid &&
         region->pd == queue.pd && sge.length <= region->safe_length &&
         sge.addr - region->start <= region->safe_length - sge.length && (region->writable || !is_written);
}

// Returns null unless all is well with the SGE.
[[gnu::always_inline]] inline const Region* valid_region(const Queue& queue, const ibv_sge& sge,
                                                         bool is_written) {
  const Region* region = regions.search(key_in(queue.device, sge.lkey));
  return sge.length != 0 && is_valid(region, queue, sge, is_written) ? region : nullptr;
}

// Reports what is wrong with an SGE. If nothing is, returns its region.
inline const Region* check_sge(Queue& queue, const ibv_sge& sge, bool is_written, Api api) {
  if (sge.length == 0) return nullptr;
  const Region* region = regions.find(key_in(queue.device, sge.lkey));
  if (is_valid(region, queue, sge, is_written)) [[likely]]
    return region;
  return emit_bad_sge(queue, sge, region, is_written, api) ? nullptr : region;
}

}  // namespace rdmasan::shim
