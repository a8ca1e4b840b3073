#include "shim/datapath/regions.hpp"

#include <algorithm>

#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

Pool<Region> region_pool;

Region* newest_pinned = nullptr;
Word longest_pinned = 0;

void set_health(Region& region, Health health) {
  const Health before = region.health.exchange(health, std::memory_order_release);
  freed_regions.fetch_add(int{health == Health::freed} - int{before == Health::freed}, relaxed);
}

void pin(Region& region, Word memory) {
  region.memory = memory;
  if (memory == 0) return;
  region.previous_in_list = region.newer = nullptr;
  region.next_in_list = regions_from(memory >> granule_bits).exchange(&region, relaxed);
  if (region.next_in_list != nullptr) region.next_in_list->previous_in_list = &region;
  region.older = std::exchange(newest_pinned, &region);
  if (region.older != nullptr) region.older->newer = &region;
  longest_pinned = std::max(longest_pinned, region.length);
  pinned_regions.fetch_add(1, relaxed);
}

void unpin(Region& region) {
  if (region.memory == 0) return;
  if (region.next_in_list != nullptr) region.next_in_list->previous_in_list = region.previous_in_list;
  if (region.previous_in_list != nullptr) region.previous_in_list->next_in_list = region.next_in_list;
  if (region.previous_in_list == nullptr)
    regions_from(region.memory >> granule_bits).store(region.next_in_list, relaxed);
  if (region.older != nullptr) region.older->newer = region.newer;
  (region.newer != nullptr ? region.newer->older : newest_pinned) = region.older;
  region.memory = 0;
  pinned_regions.fetch_sub(1, relaxed);
}

void unindex(Region& region) {
  if (std::exchange(region.indexed, false)) regions.erase(&region);
}

// A provider may reuse the key of a deregistered MR, and then the new region replaces the old one.
void index_region(Region& region, std::uint64_t key) {
  if (Region* holder = regions.find(key)) unindex(*holder);
  region.indexed = regions.insert(&region, key);
}

// Visits every pinned region that starts in the range, and perhaps others.
void for_each_starting_in(Word from, Word to, const auto& visit) {
  if ((to - from) >> granule_bits > std::min<Word>(pinned_regions.load(relaxed), by_granule.size() / 2)) {
    for (Region* region = newest_pinned; region != nullptr; region = region->older) visit(*region);
    return;
  }
  for (Word granule = from >> granule_bits; granule <= (to - 1) >> granule_bits; ++granule) {
    for (Region* region = regions_from(granule).load(relaxed); region != nullptr;
         region = region->next_in_list)
      visit(*region);
  }
}

bool is_writable(Word access) { return (access & IBV_ACCESS_LOCAL_WRITE) != 0; }

}  // namespace

void add_region(Handle& handle, const ibv_mr& mr, const std::optional<Registration>& given) {
  const std::lock_guard locked(regions_lock);
  Region* region = region_pool.take();
  if (region == nullptr) return;
  region->mr = &handle;
  region->pd = mr.pd->handle;
  // Of an imported or null MR only the key is known, so every range and access is allowed.
  region->writable = !given || is_writable(given->access);
  region->length = given ? mr.length : ~std::uint64_t{0};
  region->start = given && (given->access & IBV_ACCESS_ZERO_BASED) == 0 ? given->iova : 0;
  region->health.store(Health::valid, relaxed);
  pin(*region, given && given->pins() ? *given->host_memory : 0);
  index_region(*region, key_in(handle.device, mr.lkey));
  handle.detail.store(region, std::memory_order_release);
}

void change_region(Handle& handle, const Invocation& rereg) {
  auto* region = static_cast<Region*>(handle.detail.load(relaxed));
  if (region == nullptr) return;
  const auto& [mr, flags, pd, address, length, access] = rereg.arguments;
  const std::lock_guard locked(regions_lock);
  if ((flags & IBV_REREG_MR_CHANGE_PD) != 0) region->pd = as<ibv_pd>(pd)->handle;
  if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0) region->writable = is_writable(access);
  if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
    const bool was_pinned = region->memory != 0;
    unpin(*region);
    region->start = address;
    region->length = length;
    set_health(*region, Health::valid);
    pin(*region, was_pinned ? address : 0);
  }
  unindex(*region);
  index_region(*region, key_in(handle.device, as<ibv_mr>(mr)->lkey));
}

void retire_region(Region& region) {
  const std::lock_guard locked(regions_lock);
  set_health(region, Health::deregistered);
  unpin(region);
}

void drop_region(Region& region) {
  const std::lock_guard locked(regions_lock);
  set_health(region, Health::deregistered);
  unpin(region);
  unindex(region);
  region_pool.give(&region);
}

void mark_stale(Word from, Word to, Health health, std::uint64_t newest) {
  const auto for_each_hit = [&](const auto& visit) {
    const std::lock_guard locked(regions_lock);
    for_each_starting_in(
        health == Health::freed ? from : from - std::min(from, longest_pinned), to, [&](Region& region) {
          const Word end = region.memory + region.length;
          // A region that is rounded out to pages also covers other heap blocks, which may be freed at will.
          const bool is_hit =
              health == Health::freed ? region.memory >= from && end <= to : region.memory < to && end > from;
          if (is_hit && region.mr->id <= newest && region.health.load(relaxed) < health) visit(region, end);
        });
  };
  bool any = false;
  for_each_hit([&](Region&, Word) { any = true; });
  if (!any) return;
  // The stack is taken outside the lock, because unwinding may allocate and free.
  const std::uint32_t stack = current_stack(health == Health::freed ? Api::free_ : Api::munmap_);
  for_each_hit([&](Region& region, Word end) {
    if (region.health.load(relaxed) == Health::valid) region.stale_stack = stack;
    region.stale_from = std::max(from, region.memory) - region.memory;
    region.stale_to = std::min(to, end) - region.memory;
    set_health(region, health);
  });
}

void revive(Word from, Word to) {
  const std::lock_guard locked(regions_lock);
  for_each_starting_in(from - std::min(from, longest_pinned), to, [&](Region& region) {
    const bool overlaps = region.memory < to && region.memory + region.length > from;
    if (overlaps && region.health.load(relaxed) == Health::freed) set_health(region, Health::valid);
  });
}

}  // namespace rdmasan::shim
