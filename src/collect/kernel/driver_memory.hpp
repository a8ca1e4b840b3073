#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "collect/kernel/bpf/map_values.h"
#include "model/event.hpp"

namespace rdmasan::kernel {

// Matches the blocks in the BPF map with the objects whose create calls allocated them.
class DriverMemory {
 public:
  void created(const Created& object, std::uint64_t creation);
  void released(ObjectId object, Time now);

  bool has_dead_objects() const { return !dead_.empty(); }
  // Sums the blocks of destroyed objects by allocation site, and forgets the objects that have none.
  MemorySnapshot survivors(const std::vector<std::pair<std::uint64_t, block>>& blocks, Time now,
                           const std::function<StackId(std::uint64_t)>& stack_of);

 private:
  struct Creation {
    std::uint64_t serial;
    Resource resource;
    DeviceId device;
    StackId stack;
    Time released{};
  };

  std::unordered_map<ObjectId, Creation> live_;
  std::unordered_map<std::uint64_t, Creation> dead_;
};

}  // namespace rdmasan::kernel
