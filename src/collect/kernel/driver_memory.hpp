#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "collect/kernel/bpf/in_place.h"
#include "model/event.hpp"

namespace rdmasan::kernel {

// Joins the blocks in the kernel's map to the objects whose create calls allocated them.
class DriverMemory {
 public:
  void created(const Created& object, std::uint64_t creation);
  void released(ObjectId object, Time now);

  bool has_dead_objects() const { return !dead_.empty(); }
  // The blocks of dead objects, by site. It forgets the dead that have none left.
  std::vector<SurvivingMemory> survivors(const std::vector<block>& blocks, Time now,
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
