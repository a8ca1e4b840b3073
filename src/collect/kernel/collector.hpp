#pragma once

#include <chrono>
#include <utility>

#include "collect/kernel/older_calls.hpp"
#include "collect/kernel/options.hpp"
#include "collect/kernel/probes.hpp"
#include "collect/kernel/translator.hpp"

namespace rdmasan::kernel {

// Emits everything that `watch` learns from the kernel as events.
class Collector {
 public:
  // Attaches the probes, and emits the objects and blocked calls that exist already. Times count from
  // `origin`.
  Collector(const CollectorOptions& options, std::chrono::steady_clock::time_point origin, Emitter& out);

  // Emits all that the probes have recorded until now.
  void poll();
  int fd() const { return probes_.fd(); }
  // Reads the BPF maps, which is slower than a poll. Only the final reading emits the counts of healthy QPs.
  void read_counters(Stage stage);
  // Returns whether a module or a device has gone, or begun to, since the last call. A crash may follow.
  bool take_danger() { return std::exchange(is_in_danger_, false); }
  // Emits the stacks of busy workers, and of the threads that have been in a teardown call for this long.
  void sample_tasks(Time blocked_for);
  bool has_blocked_threads(Time blocked_for) const;
  // Emits RDMA netlink's list of objects, and returns it by the devices' indexes.
  using Snapshot = std::map<std::uint32_t, DeviceSnapshot>;
  Snapshot take_snapshot();
  // Emits what the ledger needs to agree with the snapshot again, after events were lost.
  void heal(const Snapshot& snapshot, const std::vector<ObjectId>& vanished,
            const std::vector<KindSnapshot>& unseen);
  KernelSymbols& symbols() { return symbols_; }
  void detach_tracepoints() { probes_.detach_tracepoints(); }

 private:
  struct LossCounter {
    std::uint64_t count = 0;
    Time checked{};
  };

  void announce_older_calls();
  void on_record(const record& next);
  void snapshot_queues(bool all);
  void snapshot_memory(Stage stage);
  MissedPolls missed_polls(const queue& counted, std::uint64_t last_missed_kprobe_ns) const;
  void correct_references();
  DeviceSnapshot list_objects(const ListedDevice& device, bool at_start);
  void note_losses(LossCounter& counter, std::uint64_t count, const std::string& reason);

  std::chrono::steady_clock::time_point origin_;
  std::size_t ring_bytes_;
  Emitter& out_;
  KernelSymbols symbols_;
  Netlink netlink_;
  Registry registry_;
  Translator translator_;
  Probes probes_;
  OlderCalls older_calls_{out_, registry_, symbols_};
  LossCounter dropped_;
  LossCounter skipped_;
  LossCounter overflowed_;
  // For each failed QP's address, the sum of its counts as last emitted, or 0.
  std::unordered_map<std::uint64_t, std::uint64_t> failed_queues_;
  std::uint64_t dropped_at_snapshot_ = 0;
  Time blocks_read_{};
  LostFrees lost_frees_;
  bool had_survivors_ = false;
  bool had_module_memory_ = false;
  bool is_in_danger_ = false;
};

}  // namespace rdmasan::kernel
