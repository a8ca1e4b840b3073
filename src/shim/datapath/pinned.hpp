#pragma once

#include <unistd.h>

#include "shim/datapath/regions.hpp"

// The regions that pin memory of this process, by address, and what has become of that memory.
namespace rdmasan::shim {

// The caller of these three holds `regions_lock`. `memory` is 0 for a region that pins none.
void pin(Region& region, Word memory);
void unpin(Region& region);
void set_health(Region& region, Health health);

// Pinned regions are hashed by the granule in which they start. Its size is unrelated to the system's pages.
inline constexpr int granule_bits = 12;
inline constinit std::array<std::atomic<Region*>, 1 << 15> by_granule{};

// Returns the list of the regions that start in this granule, or in another with the same hash.
inline std::atomic<Region*>& regions_from(Word granule) { return by_granule[granule % by_granule.size()]; }

// A cheap filter, which is true if a region starts in the range, and seldom otherwise.
inline bool may_hold_region(Word from, Word to) {
  constexpr Word max_granules = 256;
  if ((to - from) >> granule_bits > max_granules) return true;
  for (Word granule = from >> granule_bits; granule <= to >> granule_bits; ++granule) {
    if (regions_from(granule).load(relaxed) != nullptr) return true;
  }
  return false;
}

inline constinit std::atomic<std::uint32_t> pinned_regions{}, freed_regions{};

inline Word round_up_to_page(Word size) { return (size + ::getpagesize() - 1) & -Word(::getpagesize()); }

// This id is read before memory is released, since another thread may register the memory anew at once.
inline std::uint64_t newest_object() {
  return pinned_regions.load(relaxed) == 0 ? 0 : session()->last_object.load(relaxed);
}

// Whether a region still counts on pages in the range.
bool is_pinned(Word from, Word to);

// Marks the regions that lie inside a freed block, or overlap an unmapped range. MRs with an id above
// `newest` were registered afterwards, and are spared. `api` is the call that is giving up the memory, if
// this thread is still in it.
void mark_stale(Word from, Word to, Health health, std::uint64_t newest, std::optional<Api> api);
// Marks this part of freed regions as valid again, because malloc has handed it out with the same pages.
// Registration caches rely on that. `was_kept` says that realloc left the block with its owner after all.
void revive(Word from, Word to, bool was_kept = false);

// Shared memory outlasts its mapping. `note_backings` comes before a range is unmapped, and `reattach` after
// shared memory is mapped: it marks the regions whose own pages have come back as valid.
void note_backings(Word from, Word to);
void reattach(Word from, Word to);

// glibc moves the end of the heap with no call that can be hooked, so its variable is watched.
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is defined in C
[[gnu::visibility("default")]] extern void* program_break asm("__curbrk");
inline constinit std::atomic<Word> pinned_heap_end{};

[[gnu::always_inline]] inline bool is_heap_trimmed() {
  return word(__atomic_load_n(&program_break, __ATOMIC_RELAXED)) < pinned_heap_end.load(relaxed);
}
void mark_trimmed(std::optional<Api> api);
// Marks the regions that the heap has shrunk away from. It must be called before the heap grows again. A
// sanitizer allocates before instrumented code can run, so the test is inlined.
[[gnu::always_inline]] inline void notice_trim(std::optional<Api> api) {
  if (is_heap_trimmed()) mark_trimmed(api);
}

}  // namespace rdmasan::shim
