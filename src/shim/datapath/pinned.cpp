#include "shim/datapath/pinned.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "shim/datapath/heap_blocks.hpp"
#include "shim/datapath/remote_keys.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

Region* newest_pinned = nullptr;
Word longest_pinned = 0;
std::atomic<bool> has_detached_regions;

Word end_of(const Region& region) { return region.memory + region.length; }

Word heap_end() { return word(__atomic_load_n(&program_break, __ATOMIC_RELAXED)); }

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

void for_each_overlapping(Word from, Word to, const auto& visit) {
  if (RegionsGuard::is_held.load(relaxed)) return;
  const RegionsGuard locked;
  for_each_starting_in(from - std::min(from, longest_pinned), to, [&](Region& region) {
    if (region.memory < to && end_of(region) > from) visit(region);
  });
}

// A region that is rounded out to pages also covers other heap blocks, which may be freed at will.
void for_each_inside_block(Word from, Word to, const auto& visit) {
  if (RegionsGuard::is_held.load(relaxed)) return;
  const RegionsGuard locked;
  for_each_starting_in(from, to, [&](Region& region) {
    if (region.memory >= from && end_of(region) <= to) visit(region);
    if (region.memory != from || region.safe_length == region.length) return;
    region.safe_length = region.length;
    list_remote_key(region);
  });
}

bool is_resident(Word page) {
  const KeepErrno keep;
  unsigned char state = 0;
  return ::mincore(as<void>(page), 1, &state) == 0 && (state & 1) != 0;
}

// An allocator may give the pages of free blocks back at any time, and starts with the last. Pinned pages are
// resident, and their replacements are not until they are touched.
Word choose_witness(const Region& region) {
  const Word page_size = ::getpagesize();
  const Word page = (end_of(region) / page_size - 1) * page_size;
  return page >= region.memory && is_resident(page) ? page : 0;
}

// Returns the offsets of the part of the range that lies in the region.
StaleRanges::Range part_of(const Region& region, Word from, Word to) {
  return {std::max(from, region.memory) - region.memory, std::min(to, end_of(region)) - region.memory};
}

bool has_lost(const Region& region, Word from, Word to, Health health) {
  const StaleRanges::Range part = part_of(region, from, to);
  const Health now = region.health.load(relaxed);
  return now > health || (now == health && region.stale.covers(part.from, part.to));
}

void lose(Region& region, Word from, Word to, Health health, std::uint32_t stack) {
  StaleRanges::Range lost = part_of(region, from, to);
  // Pages that go because their block was freed are the fault of that free.
  const bool follows_free = health == Health::unmapped && region.health.load(relaxed) == Health::freed;
  lost.stack = follows_free ? region.freed_stack : stack;
  if (follows_free) region.stale = {};
  region.stale.add(lost);
  region.was_freed = health == Health::freed;
  region.freed_stack = stack;
  region.witness = region.was_freed ? choose_witness(region) : 0;
  region.lost_at = region_clock.fetch_add(1, relaxed) + 1;
  set_health(region, health);
}

void regain(Region& region, Word from, Word to) {
  const StaleRanges::Range part = part_of(region, from, to);
  region.stale.remove(part.from, part.to);
  set_health(region, region.stale.empty() ? Health::valid : region.health.load(relaxed));
}

void lose_pages_up_to_witness(Region& region) {
  const Word page_size = ::getpagesize();
  Word from = region.witness;
  while (from > region.memory && !is_resident(from - page_size)) from -= page_size;
  lose(region, from, region.witness + page_size, Health::unmapped, 0);
}

// Returns the usable size of the heap block that begins at the address, if one is known to.
std::optional<Word> size_of_block(Word block) {
  const Word page_size = ::getpagesize();
  if (!is_listed_block(block) || (block % page_size == 0 && !is_resident(block - page_size)) ||
      place_of_block(block).load(relaxed) != entry_of(block))
    return std::nullopt;
  constexpr Word flags = 7, is_mapped = 2;
  const Word header = header_of(block);
  return (header & ~flags) - ((header & is_mapped) != 0 ? 2 : 1) * sizeof(Word);
}

bool is_detached(const Region& region) {
  return region.health.load(relaxed) == Health::unmapped && region.backing.is_shared;
}

}  // namespace

void set_health(Region& region, Health health) {
  const Health before = region.health.exchange(health, std::memory_order_release);
  freed_regions.fetch_add(int{health == Health::freed} - int{before == Health::freed}, relaxed);
  list_remote_key(region);
}

void pin(Region& region, Word memory) {
  region.memory = memory;
  region.safe_length = region.length;
  region.born_at = region_clock.fetch_add(1, relaxed) + 1;
  region.lost_at = 0;
  region.stale = {};
  region.backing = {};
  if (memory == 0) return;
  region.safe_length = std::min(region.length, size_of_block(memory).value_or(region.length));
  if (const Word end = heap_end(); memory < end)
    pinned_heap_end.store(std::max(pinned_heap_end.load(relaxed), std::min(end, end_of(region))), relaxed);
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

bool is_pinned(Word from, Word to) {
  bool any = false;
  if (pinned_regions.load(relaxed) != 0 && from < to)
    for_each_overlapping(from, to,
                         [&](Region& region) { any |= !has_lost(region, from, to, Health::unmapped); });
  return any;
}

void mark_stale(Word from, Word to, Health health, std::uint64_t newest, std::optional<Api> api) {
  const auto for_each_hit = [&](const auto& visit) {
    const auto visit_if_older = [&](Region& region) {
      if (region.mr->id <= newest && !has_lost(region, from, to, health)) visit(region);
    };
    health == Health::freed ? for_each_inside_block(from, to, visit_if_older)
                            : for_each_overlapping(from, to, visit_if_older);
  };
  bool any = false;
  for_each_hit([&](Region&) { any = true; });
  if (!any) return;
  // The stack is taken outside the lock, because unwinding may allocate and free.
  const std::uint32_t stack = api ? current_stack(*api) : 0;
  for_each_hit([&](Region& region) { lose(region, from, to, health, stack); });
}

void revive(Word from, Word to, bool was_kept) {
  for_each_overlapping(from, to, [&](Region& region) {
    if (region.health.load(relaxed) != Health::freed) return;
    if (region.witness != 0 && !is_resident(region.witness)) return lose_pages_up_to_witness(region);
    if (was_kept) region.lost_at = 0;
    regain(region, from, to);
  });
}

void note_backings(Word from, Word to) {
  for_each_mapping(from, to, [&](const Mapping& mapping) {
    if (!mapping.backing.is_shared) return true;
    has_detached_regions.store(true, relaxed);
    for_each_overlapping(std::max(from, mapping.from), std::min(to, mapping.to), [&](Region& region) {
      if (!is_detached(region)) region.backing = mapping.backing;
    });
    return true;
  });
}

void reattach(Word from, Word to) {
  bool any = false;
  if (has_detached_regions.load(relaxed))
    for_each_overlapping(from, to, [&](Region& region) { any |= is_detached(region); });
  if (!any) return;
  for_each_mapping(from, to, [](const Mapping& mapping) {
    for_each_overlapping(mapping.from, mapping.to, [&](Region& region) {
      if (!is_detached(region) || region.backing != mapping.backing) return;
      regain(region, mapping.from, mapping.to);
      if (region.stale.empty()) region.backing = {};
    });
    return true;
  });
}

void mark_trimmed(std::optional<Api> api) {
  if (RegionsGuard::is_held.load(relaxed)) return;
  const std::uint64_t newest = newest_object();
  Word from = 0, to = 0;
  {
    const RegionsGuard locked;
    from = heap_end();
    to = pinned_heap_end.load(relaxed);
    pinned_heap_end.store(std::min(from, to), relaxed);
  }
  if (round_up_to_page(from) < to) mark_stale(round_up_to_page(from), to, Health::unmapped, newest, api);
}

}  // namespace rdmasan::shim
