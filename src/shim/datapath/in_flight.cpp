#include "shim/datapath/in_flight.hpp"

namespace rdmasan::shim {
namespace {

Queue* newest_busy = nullptr;  // the list of the QPs that are not idle, under `queues_lock`

}  // namespace

void mark_busy(Queue& queue) {
  const std::lock_guard locked(queues_lock);
  if (queue.is_destroyed.load(relaxed) || queue.activity.exchange(Activity::busy, relaxed) != Activity::idle)
    return;
  queue.newer_busy = nullptr;
  queue.older_busy = std::exchange(newest_busy, &queue);
  if (queue.older_busy != nullptr) queue.older_busy->newer_busy = &queue;
}

void mark_idle(Queue& queue) {
  if (queue.activity.exchange(Activity::idle, relaxed) == Activity::idle) return;
  if (queue.older_busy != nullptr) queue.older_busy->newer_busy = queue.newer_busy;
  (queue.newer_busy != nullptr ? queue.newer_busy->older_busy : newest_busy) = queue.older_busy;
}

void emit_if_in_flight(const Handle& handle, std::uint32_t stack) {
  const std::lock_guard locked(queues_lock);
  for (Queue* queue = newest_busy; queue != nullptr; queue = queue->older_busy) {
    bool has_sends = false;
    const auto needs_handle = [&](const Sent& sent) {
      has_sends = true;
      return sent.needs[0] == &handle || sent.needs[1] == &handle;
    };
    // The device has let go of a failed QP's work.
    const bool is_at_work = !queue->in_error.load(relaxed) && queue->handle->process == handle.process;
    if (const std::uint64_t count = is_at_work ? count_uncollected(*queue, needs_handle) : 0) {
      emit_anomaly(
          *queue, Api{},
          {.anomaly = Anomaly::released_in_flight, .numbers = UncollectedSends{count}.pack(), .stack = stack},
          &handle);
    }
    // A post may be under way, which has seen the QP as busy. So it takes two searches to find a QP idle.
    if (!has_sends && queue->activity.exchange(Activity::resting, relaxed) == Activity::resting)
      mark_idle(*queue);
  }
}

}  // namespace rdmasan::shim
