#include "collect/kernel/driver_memory.hpp"

#include <map>
#include <set>
#include <unordered_set>

namespace rdmasan::kernel {

void DriverMemory::created(const Created& object, std::uint64_t creation) {
  // The queues of a process's object are mapped into the process, and are freed only when it unmaps them.
  if (creation == 0 || (object.traits & trait::of_process) != 0) return;
  live_.emplace(object.object, Creation{creation, object.resource, object.device, object.stack});
}

void DriverMemory::released(ObjectId object, Time now) {
  if (auto entry = live_.extract(object)) {
    entry.mapped().released = now;
    dead_.emplace(entry.mapped().serial, entry.mapped());
  }
}

MemorySnapshot DriverMemory::survivors(const BlockReading& reading) {
  struct Site {
    SurvivingMemory memory;
    Time first;
    std::set<std::uint64_t> creations;
  };
  std::map<std::tuple<StackId, StackId, DeviceId, bool>, Site> sites;
  std::unordered_set<std::uint64_t> still_holding;
  for (const auto& [address, memory] : reading.blocks) {
    const auto dead = dead_.find(memory.creation);
    if (dead == dead_.end()) continue;
    still_holding.insert(memory.creation);
    const Creation& object = dead->second;
    // Recent releases are summed apart, so that deferred frees neither hide nor join an old leak.
    const bool is_young = reading.now - object.released < deferred_free_grace;
    const StackId stack = reading.stack_of(memory.stack);
    const Site empty{{stack, object.resource, object.stack, object.device}, reading.now};
    Site& site = sites.try_emplace({stack, object.stack, object.device, is_young}, empty).first->second;
    site.creations.insert(memory.creation);
    site.first = std::min(site.first, reading.allocated(memory));
    ++site.memory.blocks;
    site.memory.bytes += memory.bytes;
    site.memory.last_release = std::max(site.memory.last_release, object.released);
  }
  std::erase_if(dead_, [&](const auto& entry) { return !still_holding.contains(entry.first); });
  MemorySnapshot snapshot{.taken = reading.now};
  is_in_doubt_ = false;
  for (const auto& [key, site] : sites) {
    if (reading.may_be_freed(site.memory.blocks, site.first)) {
      is_in_doubt_ = true;
      continue;
    }
    snapshot.sites.push_back(site.memory);
    snapshot.objects.push_back(site.creations.size());
  }
  return snapshot;
}

}  // namespace rdmasan::kernel
