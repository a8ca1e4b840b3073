#pragma once

#include <set>
#include <string>

#include "base/files.hpp"

struct bpf_link;
struct bpf_program;

namespace rdmasan::kernel {

// Makes kprobes through tracefs. Unlike libbpf's own, these can follow many calls at once to their return,
// and the kernel tells how often each was hit or missed. It must outlive the links that it returns.
class KprobeEvents {
 public:
  KprobeEvents();
  KprobeEvents(const KprobeEvents&) = delete;
  KprobeEvents& operator=(const KprobeEvents&) = delete;
  ~KprobeEvents();

  // `target` is MODULE:FUNCTION, and `flags` are of enum kprobe_flag. Returns null, with errno set, on
  // failure.
  bpf_link* attach(const bpf_program* program, const std::string& target, std::uint64_t flags);
  // Returns how many times the programs with KPROBE_IS_COUNTED should have run.
  std::uint64_t counted_calls() const;

 private:
  bool command(const std::string& line) const;
  void remove_group(const fs::path& group) const;

  fs::path tracefs_;
  std::string group_;
  std::size_t events_ = 0;
  std::set<std::string, std::less<>> counted_;
};

}  // namespace rdmasan::kernel
