#pragma once

#include "shim/datapath/queues.hpp"

// The slow paths of posts and polls: only these take a stack or the ring's lock.
namespace rdmasan::shim {

// Once for each queue and kind of anomaly.
void emit_anomaly(Queue& queue, Api api, AnomalyRecord record, const Handle* other = nullptr);

void emit_bad_sge(Queue& queue, const ibv_sge& sge, const Region* region, bool is_written, Api api);
void emit_if_cq_lives_on(Completions* cq);

inline bool sends_are_followed(const Queue& queue) {
  return !queue.is_blind.load(relaxed) && !has_unseen_work.load(relaxed) &&
         (queue.send_cq != nullptr && !queue.send_cq->is_anonymous.load(relaxed));
}

[[gnu::always_inline]] inline bool is_sound(const Region* region, const Queue& queue, const ibv_sge& sge,
                                            bool is_written) {
  return region != nullptr && region->health.load(std::memory_order_acquire) == Health::sound &&
         region->pd == queue.pd && sge.length <= region->length &&
         sge.addr - region->start <= region->length - sge.length && (region->writable || !is_written);
}

// Returns the handle of the SGE's MR, if it is sound.
inline const Handle* check_sge(Queue& queue, const ibv_sge& sge, bool is_written, Api api) {
  if (sge.length == 0) return nullptr;
  const Region* region = regions.find(key_in(queue.device, sge.lkey));
  if (is_sound(region, queue, sge, is_written)) [[likely]]
    return region->mr;
  emit_bad_sge(queue, sge, region, is_written, api);
  return nullptr;
}

}  // namespace rdmasan::shim
