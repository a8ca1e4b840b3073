#pragma once

#include <map>
#include <optional>

#include "collect/kernel/bpf/records.h"
#include "model/event.hpp"

namespace rdmasan::kernel {

// One load of a module that imports from the RDMA core.
struct RdmaModule {
  NameId name{};
  bool is_preexisting = false;
  std::optional<Time> unloaded;
};

// The modules that the probes have announced. bpf/records.h explains their numbers.
class LoadedModules {
 public:
  void add(const module_record& module, NameId name) {
    variables_[name] = {module.variables.start, module.variables.size};
    if (module.head.value >= FIRST_RDMA_MODULE)
      numbered_[module.head.value] = {name, module.head.type == RECORD_MODULE_FOUND};
  }
  void remove(const module_record& module, NameId name, Time now) {
    variables_.erase(name);
    if (const auto entry = numbered_.find(module.head.value); entry != numbered_.end())
      entry->second.unloaded = now;
  }

  // Returns null unless the number is an RDMA module's.
  const RdmaModule* find(std::uint64_t number) const {
    const auto entry = numbered_.find(number);
    return entry == numbered_.end() ? nullptr : &entry->second;
  }
  // Where each loaded module, RDMA or not, has its variables.
  const std::map<NameId, AddressRange>& variables() const { return variables_; }

 private:
  std::map<std::uint64_t, RdmaModule> numbered_;
  std::map<NameId, AddressRange> variables_;
};

}  // namespace rdmasan::kernel
