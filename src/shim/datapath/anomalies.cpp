#include "shim/datapath/anomalies.hpp"

#include "shim/datapath/direct.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {

void emit_anomaly(Queue& queue, Api api, AnomalyRecord record, const Handle* other) {
  const std::uint32_t bit = 1U << static_cast<unsigned>(record.anomaly);
  if ((queue.emitted.load(relaxed) & bit) != 0 || (queue.emitted.fetch_or(bit, relaxed) & bit) != 0) return;
  record.object = queue.handle->id;
  if (record.stack == 0) record.stack = current_stack(api);
  if (other != nullptr) {
    record.other = other->id;
    record.head.resource = other->resource;
    record.other_created = other->created_stack;
    const bool is_stale = record.anomaly == Anomaly::stale_memory || record.anomaly == Anomaly::stale_receive;
    if (!is_stale) record.other_ended = other->destroyed_stack.load(relaxed);
  }
  send(record);
  pause_for_judgement(record.stack);
}

void emit_stale(Queue& queue, Anomaly anomaly, const Region& region, std::uint32_t lost_stack, Api api) {
  emit_anomaly(
      queue, api,
      {.anomaly = anomaly, .numbers = StaleMemory{region.was_freed}.pack(), .other_ended = lost_stack},
      region.mr);
}

bool emit_bad_sge(Queue& queue, const ibv_sge& sge, const Region* region, bool is_written, Api api) {
  if (region == nullptr || region->health.load(relaxed) == Health::deregistered) {
    if (!may_have_unseen_keys(queue.device, queue.pd)) {
      emit_anomaly(queue, api, {.anomaly = region == nullptr ? Anomaly::unknown_key : Anomaly::dead_key},
                   region != nullptr ? region->mr : nullptr);
    }
    return true;
  }
  const std::uint64_t offset = sge.addr - region->start;
  const StaleRanges::Range* stale = region->stale.find(offset, offset + sge.length);
  if (region->pd != queue.pd) {
    emit_anomaly(queue, api, {.anomaly = Anomaly::foreign_key}, region->mr);
  } else if (sge.length > region->length || offset > region->length - sge.length) {
    const SgeRange range{static_cast<std::int64_t>(offset), sge.length, region->length};
    emit_anomaly(queue, api, {.anomaly = Anomaly::out_of_range, .numbers = range.pack()}, region->mr);
  } else if (is_written && !region->writable) {
    emit_anomaly(queue, api, {.anomaly = Anomaly::no_access}, region->mr);
  } else if (stale != nullptr) {
    emit_stale(queue, Anomaly::stale_memory, *region, stale->stack, api);
  } else if (outruns_block(offset, sge.length, region->safe_length)) {
    const SgeRange range{static_cast<std::int64_t>(offset), sge.length, region->safe_length};
    emit_anomaly(queue, api, {.anomaly = Anomaly::beyond_block, .numbers = range.pack()}, region->mr);
  } else {
    return false;
  }
  return true;
}

void emit_if_cq_lives_on(Cq* cq) {
  if (cq != nullptr && cq->has_lost_sends.load(relaxed) && cq->has_lost_sends.exchange(false, relaxed)) {
    send(AnomalyRecord{.anomaly = Anomaly::cq_lived_on, .object = cq->id});
  }
}

}  // namespace rdmasan::shim
