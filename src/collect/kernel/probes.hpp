#pragma once

#include <map>
#include <memory>

#include "base/unique_fd.hpp"
#include "collect/kernel/bpf/records.h"
#include "collect/kernel/probe_table.hpp"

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

  Probes(std::size_t ring_bytes, bool all_checks, Reader reader);
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;

  // Passes the records that are in the ring buffer now to the reader.
  void drain();
  int fd() const { return wakeups_.get(); }  // readable when a record should not wait for the next drain

  // `look_up` must ask netlink about one device. Returns a bit for each Resource that netlink cannot safely
  // list on that device, as dangling.bpf.h explains.
  std::uint64_t dangling_kinds(const std::function<void()>& look_up);

  // Puts kprobes on the post and poll functions of the device's driver. Returns false if the kernel refuses.
  bool attach_to_driver(const device_record& device);
  // A kprobe lets its module unload, and dies with it. So a driver that is loaded again needs new ones.
  void forget_driver(const std::string& module) { driver_links_.erase(module); }

  bool has_all_checks() const;
  std::vector<std::pair<std::uint64_t, queue>> queues() const;
  std::vector<std::pair<std::uint64_t, block>> blocks() const;
  const volatile ::counters& counters() const;
  // How many calls the kernel has skipped of the programs for which a skip has this meaning.
  std::uint64_t skipped_calls(Skip meaning) const;
  // What the probes would need but this kernel lacks, each as words that follow "this kernel has no".
  const std::vector<std::string>& missing() const { return missing_; }

 private:
  using Link = std::unique_ptr<bpf_link, int (*)(bpf_link*)>;

  bpf_program* program_of(const PlannedProgram& planned) const;
  void attach();
  int deliver(const record& next);

  Reader reader_;
  std::exception_ptr reader_failure_;
  std::uint64_t drain_began_ = 0;
  std::vector<std::string> missing_;
  Plan plan_;
  std::unique_ptr<watch_bpf, void (*)(watch_bpf*)> skeleton_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::vector<Link> links_;
  std::map<std::string, std::map<std::string, std::vector<Link>>> driver_links_;  // by module and function
  UniqueFd wakeups_;
};

}  // namespace rdmasan::kernel
