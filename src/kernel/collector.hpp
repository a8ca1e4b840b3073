#pragma once

#include <chrono>

#include "kernel/options.hpp"
#include "kernel/probes.hpp"
#include "kernel/translator.hpp"

namespace rdmasan::kernel {

// Everything that `watch` learns from the kernel, as events.
class Collector {
 public:
  // Attaches the probes, and tells of what is there already. Times count from `origin`.
  Collector(const CollectorOptions& options, std::chrono::steady_clock::time_point origin, Emitter& out);

  // Passes on all that has happened until now.
  void poll();
  // Asks the kernel for the losses that only it counts. This takes longer than a poll.
  void count_skipped_calls();
  void sample_workers();
  void take_census();

 private:
  struct LossCounter {
    std::uint64_t count = 0;
    Time checked{};
  };

  Inventory list_objects(const ListedDevice& device, bool at_start);
  void note_losses(LossCounter& counter, std::uint64_t count, const std::string& reason);

  std::chrono::steady_clock::time_point origin_;
  std::size_t ring_bytes_;
  Emitter& out_;
  KernelSymbols symbols_;
  Netlink netlink_;
  Registry registry_;
  Translator translator_;
  Probes probes_;
  LossCounter dropped_;
  LossCounter skipped_;
};

}  // namespace rdmasan::kernel
