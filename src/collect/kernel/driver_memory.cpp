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

MemorySnapshot DriverMemory::survivors(const std::vector<std::pair<std::uint64_t, block>>& blocks, Time now,
                                       const std::function<StackId(std::uint64_t)>& stack_of) {
  std::map<std::tuple<StackId, StackId, DeviceId, bool>, std::pair<SurvivingMemory, std::set<std::uint64_t>>>
      sites;
  std::unordered_set<std::uint64_t> still_holding;
  for (const auto& [address, memory] : blocks) {
    const auto dead = dead_.find(memory.creation);
    if (dead == dead_.end()) continue;
    still_holding.insert(memory.creation);
    const Creation& object = dead->second;
    // Recent releases are summed apart, so that deferred frees neither hide nor join an old leak.
    const bool is_young = now - object.released < deferred_free_grace;
    const StackId stack = stack_of(memory.stack);
    const SurvivingMemory first{stack, object.resource, object.stack, object.device};
    auto& [site, creations] =
        sites.try_emplace({stack, object.stack, object.device, is_young}, first, std::set<std::uint64_t>())
            .first->second;
    creations.insert(memory.creation);
    ++site.blocks;
    site.bytes += memory.bytes;
    site.last_release = std::max(site.last_release, object.released);
  }
  std::erase_if(dead_, [&](const auto& entry) { return !still_holding.contains(entry.first); });
  MemorySnapshot snapshot{.taken = now};
  for (const auto& [key, site] : sites) {
    snapshot.sites.push_back(site.first);
    snapshot.objects.push_back(site.second.size());
  }
  return snapshot;
}

}  // namespace rdmasan::kernel
