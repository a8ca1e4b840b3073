#include "collect/kernel/queue_counts.hpp"

namespace rdmasan::kernel {

QueueCounted counts_of(ObjectId qp, const queue& counted, std::uint64_t last_missed_kprobe_ns,
                       std::chrono::nanoseconds origin) {
  const auto has = [&](queue_flag flag) { return (counted.flags & flag) != 0; };
  const auto copy = [](const work_counts& counts) {
    return WorkCounts{counts.posted, counts.completed, counts.flushed};
  };
  QueueCounted event{.qp = qp,
                     .sends = copy(counted.sends),
                     .receives = copy(counted.receives),
                     .signaled = counted.signaled,
                     .has_srq = has(QUEUE_HAS_SRQ),
                     .self_polled = has(QUEUE_SELF_POLLED),
                     .sends_drained = has(QUEUE_SENDS_DRAINED),
                     .receives_drained = has(QUEUE_RECEIVES_DRAINED),
                     // Polls in process context are never skipped.
                     .sends_exact = last_missed_kprobe_ns < counted.born || has(QUEUE_SENDS_POLLED_DIRECTLY),
                     .receives_exact = last_missed_kprobe_ns < counted.born,
                     .flushes_exact = last_missed_kprobe_ns < counted.failed,
                     .in_error = counted.failed != 0};
  if (event.in_error)
    event.failed =
        std::max(Time(), std::chrono::duration_cast<Time>(std::chrono::nanoseconds(counted.failed) - origin));
  return event;
}

}  // namespace rdmasan::kernel
