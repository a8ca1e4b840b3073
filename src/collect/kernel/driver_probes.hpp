#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "collect/kernel/bpf/records.h"

struct watch_bpf;
struct bpf_link;

namespace rdmasan::kernel {

using Link = std::unique_ptr<bpf_link, int (*)(bpf_link*)>;

// Probes on the functions that devices' ops point to. They do not pin their modules, and die with them.
class DriverProbes {
 public:
  explicit DriverProbes(const watch_bpf& skeleton) : skeleton_(skeleton) {}

  // False if a probe was refused. A driver that takes no work requests from the kernel needs none.
  bool cover(const device_record& device);
  void module_freed(const std::string& module);

 private:
  const watch_bpf& skeleton_;
  std::map<std::pair<std::string, std::string>, std::vector<Link>> links_;  // by module and function
};

}  // namespace rdmasan::kernel
