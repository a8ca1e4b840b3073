#include "shim/datapath/receives.hpp"

#include <poll.h>

#include "shim/datapath/anomalies.hpp"
#include "shim/datapath/data_hooks.hpp"
#include "shim/runtime/originals.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

// Asking a QP for its state may take a command of the firmware, so a CQ's QPs are asked only so often.
constexpr std::uint32_t max_inquiries = 16;

bool has_unread_event(const ibv_context& context) {
  pollfd events{.fd = context.async_fd, .events = POLLIN};
  return ::poll(&events, 1, 0) == 1 && (events.revents & POLLIN) != 0;
}

// A QP that fails flushes its receives. If it has failed and they never came, they were lost.
bool has_lost_receives(const Queue& queue) {
  const AnyFunction query = exported_original(Api::ibv_query_qp_);
  if (query == nullptr || !is_usable(queue.handle) || queue.has_srq || queue.in_error.load(relaxed) ||
      !receives_are_followed(queue) ||
      queue.receives_posted.load(relaxed) <=
          queue.receives_completed + queue.receives_flushed + queue.receives_dropped)
    return false;
  ibv_qp* qp = as<ibv_qp>(queue.handle->key.load(relaxed));
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  // The query also writes the state into the QP, where the program could see it.
  const ibv_qp_state before = qp->state;
  const bool has_failed = call_original(query, qp, &attributes, IBV_QP_STATE, &initial) == 0 &&
                          attributes.qp_state == IBV_QPS_ERR;
  qp->state = before;
  return has_failed;
}

}  // namespace

void check_completed_receive(Queue& qp, Posted posted, bool succeeded, std::uint32_t written, Api api) {
  if (!receives_are_followed(qp) || qp.in_error.load(relaxed)) return;
  for (int i = 0; i < Posted::max_buffers; ++i) {
    const Region* region = posted.regions[i];
    const std::uint32_t used = std::min(written, posted.lengths[i]);
    written -= used;
    // A region that is younger than the post belongs to another MR by now.
    if (region == nullptr || region->born_at > posted.time) continue;
    if (!succeeded && region->health.load(relaxed) == Health::deregistered &&
        region->mr->detail.load(relaxed) == region) {
      emit_anomaly(qp, api, {.anomaly = Anomaly::released_under_receive}, region->mr);
    }
    if (!succeeded || used == 0 || region->lost_at <= posted.time) continue;
    const std::uint64_t offset = posted.addresses[i] - region->start;
    if (region->was_freed) {
      emit_stale(qp, Anomaly::stale_receive, *region, region->freed_stack, api);
    } else if (const StaleRanges::Range* stale = region->stale.find(offset, offset + used)) {
      emit_stale(qp, Anomaly::stale_receive, *region, stale->stack, api);
    }
  }
}

// The event that would prove it is the program's to read.
void check_filled_cq(Cq& cq, const ibv_cq& plain, Api api) {
  const KeepErrno keep;
  const NoCancel no_cancel;
  if (cq.inquiries.load(relaxed) >= max_inquiries || !has_unread_event(*plain.context)) return;
  cq.inquiries.fetch_add(1, relaxed);
  exported_original(
      Api::ibv_query_qp_);  // the first lookup may allocate, which must not happen under the lock
  bool has_lost = false;
  {
    const std::lock_guard locked(queues_lock);
    for (const Queue* queue = newest_queue; queue != nullptr && !has_lost; queue = queue->older)
      has_lost = queue->receive_cq == &cq && has_lost_receives(*queue);
  }
  if (!has_lost) return;
  cq.inquiries.store(max_inquiries, relaxed);
  send(AnomalyRecord{.anomaly = Anomaly::cq_filled,
                     .numbers = QueueLoad{.capacity = cq.size}.pack(),
                     .object = cq.id,
                     .stack = current_stack(api)});
}

}  // namespace rdmasan::shim
