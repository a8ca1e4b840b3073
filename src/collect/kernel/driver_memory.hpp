#pragma once

#include <unordered_map>

#include "collect/kernel/blocks.hpp"
#include "model/event.hpp"

namespace rdmasan::kernel {

// Matches the blocks in the BPF map with the objects whose create calls allocated them.
class DriverMemory {
 public:
  void created(const Created& object, std::uint64_t creation);
  void released(ObjectId object, Time now);
  void forget(ObjectId object) { live_.erase(object); }

  bool has_dead_objects() const { return !dead_.empty(); }
  // Sums the blocks of destroyed objects by allocation site, and forgets the objects that have none.
  MemorySnapshot survivors(const BlockReading& reading);
  // Says whether the last snapshot left out a site, because its blocks may have been freed unseen.
  bool is_in_doubt() const { return is_in_doubt_; }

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
  bool is_in_doubt_ = false;
};

}  // namespace rdmasan::kernel
