#pragma once

#include <map>
#include <memory>

#include "base/unique_fd.hpp"
#include "collect/kernel/bpf/records.h"
#include "collect/kernel/kprobe_events.hpp"
#include "collect/kernel/probe_table.hpp"
#include "symbols/kernel_symbols.hpp"

struct bpf_link;
struct bpf_program;
struct ring_buffer;
struct watch_bpf;

namespace rdmasan::kernel {

// Loads the BPF programs, and keeps them attached for as long as it lives. Nothing is pinned, so the kernel
// also removes them if the process is killed.
class Probes {
 public:
  using Reader = std::function<void(const record&)>;

  Probes(std::size_t ring_bytes, bool all_checks, KernelSymbols& symbols, Reader reader);
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;

  // Passes the records that are in the ring buffer now to the reader.
  void drain();
  int fd() const { return wakeups_.get(); }  // readable when a record should not wait for the next drain

  // `look_up` must ask netlink about one device. Returns a bit for each Resource that netlink cannot safely
  // list on that device, as dangling.bpf.h explains.
  std::uint64_t dangling_kinds(const std::function<void()>& look_up);

  // Puts kprobes on the post and poll functions of the device's driver. Returns the one that the kernel
  // refuses, if any.
  std::string attach_to_driver(const device_record& device);
  // A kprobe lets its module unload, and dies with it. So a driver that is loaded again needs new ones.
  void forget_driver(const std::string& module) { driver_links_.erase(module); }

  // Detaches the probes that are quick to detach, which include the busiest.
  void detach_tracepoints() { tracepoint_links_.clear(); }

  bool has_all_checks() const;
  // This visits every bucket of a large map, however few entries it has.
  std::vector<std::pair<std::uint64_t, queue>> queues() const;
  std::vector<std::pair<std::uint64_t, block>> blocks() const;
  std::optional<queue> queue_at(std::uint64_t qp) const;
  const volatile ::counters& counters() const;
  // Returns up to READ_BYTES of kernel memory, which are valid until the next call, or nothing if it is
  // unmapped.
  std::span<const std::uint64_t> read_memory(std::uint64_t address, std::uint64_t bytes) const;
  int reference_count(std::uint64_t object, std::uint64_t device) const;  // see references.bpf.h
  // For a CQ that the RDMA core polls, returns when a poll was last left uncounted.
  std::uint64_t last_missed_poll_ns(std::uint64_t cq) const;
  // This rises by one for each free that no program has seen.
  std::int64_t unrescued_frees() const;
  // Returns how many calls were lost, because a program and its spares, or a kprobe in their place, were
  // skipped.
  std::uint64_t lost_calls();
  // Returns the functions whose calls may be among those.
  std::vector<std::string> skipped_functions() const;
  // Returns when a kprobe may last have been skipped, going by the counts that the kernel keeps since
  // Linux 6.7.
  std::uint64_t last_counted_skip_ns();
  const std::set<std::string>& unknown_api() const { return unknown_api_; }
  // What the probes would need but this kernel lacks, each as words that follow "this kernel has no".
  const std::vector<std::string>& missing() const { return missing_; }
  // If there are any, kprobes stand in for fentry and fexit on the whole RDMA core.
  const std::vector<std::string>& modules_without_btf() const { return modules_without_btf_; }

 private:
  using Link = std::unique_ptr<bpf_link, int (*)(bpf_link*)>;

  bpf_program* program_of(const PlannedProgram& planned) const;
  void attach();
  std::vector<Link> attach_to_op(std::size_t op, const std::string& module, const std::string& function);
  // How many calls the kernel has skipped of the programs for which a skip has this meaning.
  std::uint64_t skipped_calls(Skip meaning) const;
  std::int64_t unrescued_calls() const;
  std::int64_t skipped_stand_ins() const;
  int deliver(const record& next);

  Reader reader_;
  std::exception_ptr reader_failure_;
  std::uint64_t drain_began_ = 0;
  std::vector<std::string> missing_, modules_without_btf_;
  std::set<std::string> unknown_api_;
  std::int64_t unrescued_at_start_ = 0, lost_calls_ = 0;
  std::uint64_t skipped_kprobes_ = 0, last_counted_skip_ns_ = 0;
  Plan plan_;
  std::map<Skip, std::vector<const bpf_program*>> programs_by_skip_;
  std::unique_ptr<watch_bpf, void (*)(watch_bpf*)> skeleton_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::optional<KprobeEvents> kprobe_events_;
  std::vector<Link> links_, tracepoint_links_;
  std::map<std::string, std::map<std::string, std::vector<Link>>> driver_links_;  // by module and function
  Link queue_reader_{nullptr, nullptr}, block_reader_{nullptr, nullptr};
  UniqueFd wakeups_;
};

}  // namespace rdmasan::kernel
