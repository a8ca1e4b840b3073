#include "shim/datapath/regions.hpp"

#include <algorithm>

#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {

namespace {

SpinLock lock;
Pool<Region> pool;

Region* newest_pinned = nullptr;
Word longest = 0;

void set_health(Region& region, Health health) {
  const Health before = region.health.exchange(health, std::memory_order_release);
  freed_regions.fetch_add(int{health == Health::freed} - int{before == Health::freed}, relaxed);
}

void pin(Region& region, Word memory) {
  region.memory = memory;
  if (memory == 0) return;
  region.previous_on_page = region.newer = nullptr;
  region.next_on_page = regions_from(memory >> page_bits).exchange(&region, relaxed);
  if (region.next_on_page != nullptr) region.next_on_page->previous_on_page = &region;
  region.older = std::exchange(newest_pinned, &region);
  if (region.older != nullptr) region.older->newer = &region;
  longest = std::max(longest, region.length);
  pinned_regions.fetch_add(1, relaxed);
}

void unpin(Region& region) {
  if (region.memory == 0) return;
  if (region.next_on_page != nullptr) region.next_on_page->previous_on_page = region.previous_on_page;
  if (region.previous_on_page != nullptr) region.previous_on_page->next_on_page = region.next_on_page;
  if (region.previous_on_page == nullptr)
    regions_from(region.memory >> page_bits).store(region.next_on_page, relaxed);
  if (region.older != nullptr) region.older->newer = region.newer;
  (region.newer != nullptr ? region.newer->older : newest_pinned) = region.older;
  region.memory = 0;
  pinned_regions.fetch_sub(1, relaxed);
}

void unindex(Region& region) {
  if (std::exchange(region.indexed, false)) regions.erase(&region);
}

// A new region takes the key from a dead one.
void index(Region& region, std::uint64_t key) {
  if (Region* holder = regions.find(key)) unindex(*holder);
  region.indexed = regions.insert(&region, key);
}

// At least those that start in the range.
void for_each_starting_in(Word from, Word to, const auto& visit) {
  if ((to - from) >> page_bits > std::min<Word>(pinned_regions.load(relaxed), by_first_page.size() / 2)) {
    for (Region* region = newest_pinned; region != nullptr; region = region->older) visit(*region);
    return;
  }
  for (Word page = from >> page_bits; page <= (to - 1) >> page_bits; ++page) {
    for (Region* region = regions_from(page).load(relaxed); region != nullptr; region = region->next_on_page)
      visit(*region);
  }
}

bool is_writable(Word access) { return (access & IBV_ACCESS_LOCAL_WRITE) != 0; }

}  // namespace

void add_region(Handle& handle, const Invocation& call, const ibv_mr& mr) {
  const Arguments& arguments = call.arguments;
  const bool has_iova = call.api == Api::ibv_reg_mr_iova_ || call.api == Api::ibv_reg_mr_iova2_;
  const bool of_host_memory = has_iova || call.api == Api::ibv_reg_mr_;
  const Word access = call.api == Api::ibv_reg_mr_          ? arguments[3]
                      : call.api == Api::ibv_reg_dmabuf_mr_ ? arguments[5]
                                                            : arguments[4];
  // Of an imported or null MR, only the key is known.
  const bool is_described =
      of_host_memory || call.api == Api::ibv_reg_dmabuf_mr_ || call.api == Api::ibv_reg_dm_mr_;

  const Locked locked(lock);
  Region* region = pool.take();
  if (region == nullptr) return;
  region->mr = &handle;
  region->pd = mr.pd->handle;
  region->writable = !is_described || is_writable(access);
  region->length = is_described ? mr.length : ~std::uint64_t{0};
  region->start = !is_described || call.api == Api::ibv_reg_dm_mr_ || (access & IBV_ACCESS_ZERO_BASED) != 0
                      ? 0
                  : call.api == Api::ibv_reg_mr_ ? arguments[1]
                                                 : arguments[3];
  region->health.store(Health::sound, relaxed);
  pin(*region, of_host_memory && (access & IBV_ACCESS_ON_DEMAND) == 0 ? arguments[1] : 0);
  index(*region, key_in(handle.device, mr.lkey));
  handle.detail.store(region, std::memory_order_release);
}

void change_region(Handle& handle, const Invocation& rereg) {
  auto* region = static_cast<Region*>(handle.detail.load(relaxed));
  if (region == nullptr) return;
  const auto& [mr, flags, pd, address, length, access] = rereg.arguments;
  const Locked locked(lock);
  if ((flags & IBV_REREG_MR_CHANGE_PD) != 0) region->pd = as<ibv_pd>(pd)->handle;
  if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0) region->writable = is_writable(access);
  if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
    const bool was_pinned = region->memory != 0;
    unpin(*region);
    region->start = address;
    region->length = length;
    set_health(*region, Health::sound);
    pin(*region, was_pinned ? address : 0);
  }
  unindex(*region);
  index(*region, key_in(handle.device, as<ibv_mr>(mr)->lkey));
}

void retire_region(Region& region) {
  const Locked locked(lock);
  set_health(region, Health::dead);
  unpin(region);
}

void drop_region(Region& region) {
  const Locked locked(lock);
  set_health(region, Health::dead);
  unpin(region);
  unindex(region);
  pool.give(&region);
}

void mark_stale(Word from, Word to, Health health, std::uint64_t newest) {
  const auto for_each_hit = [&](const auto& visit) {
    const Locked locked(lock);
    for_each_starting_in(
        health == Health::freed ? from : from - std::min(from, longest), to, [&](Region& region) {
          const Word end = region.memory + region.length;
          // A region that is rounded out to pages also covers its neighbours on the heap, and they may come
          // and go.
          const bool is_hit =
              health == Health::freed ? region.memory >= from && end <= to : region.memory < to && end > from;
          if (is_hit && region.mr->id <= newest && region.health.load(relaxed) < health) visit(region, end);
        });
  };
  bool any = false;
  for_each_hit([&](Region&, Word) { any = true; });
  if (!any) return;
  // Outside the lock, because unwinding may allocate and free.
  const std::uint32_t stack = current_stack(health == Health::freed ? Api::free_ : Api::munmap_);
  for_each_hit([&](Region& region, Word end) {
    if (region.health.load(relaxed) == Health::sound) region.stale_stack = stack;
    region.stale_from = std::max(from, region.memory) - region.memory;
    region.stale_to = std::min(to, end) - region.memory;
    set_health(region, health);
  });
}

void revive(Word from, Word to) {
  const Locked locked(lock);
  for_each_starting_in(from - std::min(from, longest), to, [&](Region& region) {
    const bool overlaps = region.memory < to && region.memory + region.length > from;
    if (overlaps && region.health.load(relaxed) == Health::freed) set_health(region, Health::sound);
  });
}

void lock_regions_for_fork() { lock.lock(); }
void unlock_regions_after_fork() { lock.unlock(); }

}  // namespace rdmasan::shim
