#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernel/bpf/records.h"
#include "kernel/core_functions.hpp"

struct watch_bpf;
struct ring_buffer;
struct bpf_link;

namespace rdmasan::kernel {

// The BPF programs, attached for as long as this lives. Nothing is pinned, so they also go if we are killed.
class Probes {
 public:
  using Reader = std::function<void(const record&)>;

  Probes(std::size_t ring_bytes, Reader reader);
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;
  ~Probes();

  // Passes on what was in the ring when it was called.
  void drain();

  // The kinds (bits by object_kind) that netlink cannot safely list on the device that `look_up` asks it
  // about.
  std::uint32_t dangling_kinds(const std::function<void()>& look_up);

  std::uint64_t dropped_records() const;
  // Calls that the kernel did not show to a program, because that program was running on the CPU already.
  std::uint64_t skipped_calls() const;
  // The functions of optional probes that this kernel lacks.
  const std::vector<std::string>& missing() const { return missing_; }

 private:
  void choose_programs(const CoreFunctions& functions);
  void attach();
  int take(const record& next);

  Reader reader_;
  std::exception_ptr reader_failure_;
  std::uint64_t drain_began_ = 0;
  std::vector<std::string> missing_;
  std::unique_ptr<watch_bpf, void (*)(watch_bpf*)> skeleton_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::vector<std::unique_ptr<bpf_link, int (*)(bpf_link*)>> links_;
};

}  // namespace rdmasan::kernel
