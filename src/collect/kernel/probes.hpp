#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "collect/kernel/bpf/records.h"
#include "collect/kernel/core_functions.hpp"
#include "collect/kernel/driver_probes.hpp"

struct ring_buffer;

namespace rdmasan::kernel {

// The BPF programs, attached for as long as this lives. Nothing is pinned, so they also go if we are killed.
class Probes {
 public:
  using Reader = std::function<void(const record&)>;

  Probes(std::size_t ring_bytes, bool all_checks, Reader reader);
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;
  ~Probes();

  // Passes on what was in the ring when it was called.
  void drain();

  // The kinds (bits by object_kind) that netlink cannot safely list on the device that `look_up` asks it
  // about.
  std::uint32_t dangling_kinds(const std::function<void()>& look_up);

  int fd() const { return wakeups_.get(); }  // readable when a record should not wait for the next drain
  // Null without all checks.
  DriverProbes* drivers() { return drivers_ ? &*drivers_ : nullptr; }
  std::vector<std::pair<std::uint64_t, queue>> queues() const;
  std::vector<block> blocks() const;
  std::uint64_t last_missed_kprobe_ns() const;
  std::uint64_t full_maps() const;
  bool has_untracked_blocks() const;
  bool may_have_missed_frees() const { return skipped_calls_of(true) > 0; }

  std::uint64_t dropped_records() const;
  // Calls that the kernel did not show to a program, because that program was running on the CPU already.
  std::uint64_t skipped_calls() const { return skipped_calls_of(false); }
  // What this kernel lacks for the optional probes.
  const std::vector<std::string>& missing() const { return missing_; }

 private:
  void choose_programs(const CoreFunctions& functions, bool all_checks);
  void attach(const CoreFunctions& functions);
  std::uint64_t skipped_calls_of(bool allocator) const;
  int take(const record& next);

  Reader reader_;
  std::exception_ptr reader_failure_;
  std::uint64_t drain_began_ = 0;
  std::vector<std::string> missing_;
  std::unique_ptr<watch_bpf, void (*)(watch_bpf*)> skeleton_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::vector<Link> links_;
  UniqueFd wakeups_;
  std::optional<DriverProbes> drivers_;
};

}  // namespace rdmasan::kernel
