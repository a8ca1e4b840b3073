#pragma once

#include <infiniband/verbs.h>

#include "shim/objects/checks.hpp"

// Memory regions by their local key, and what has become of their memory.
namespace rdmasan::shim {

enum class Health : std::uint8_t { sound, freed, unmapped, dead };

struct alignas(64) Region {
  std::atomic<std::uint64_t> key;
  std::atomic<Region*> next;
  std::uint64_t start;  // as an SGE gives it
  std::uint64_t length;
  std::uint32_t pd;  // the kernel's handle, which a parent domain shares with its PD
  bool writable;
  std::atomic<Health> health;

  bool indexed;
  const Handle* mr;
  Word memory;  // 0 unless it pins the process's memory
  Word stale_from, stale_to;
  std::uint32_t stale_stack;
  Region *next_on_page, *previous_on_page, *newer, *older;
};

inline constinit Index<Region> regions{};

inline std::uint64_t key_in(std::uint32_t device, std::uint32_t number) {
  return std::uint64_t{device} << 32 | number;
}

void add_region(Handle& handle, const Invocation& call, const ibv_mr& mr);
void change_region(Handle& handle, const Invocation& rereg);
void retire_region(Region& region);
void drop_region(Region& region);

inline constexpr int page_bits = 12;
inline constinit std::array<std::atomic<Region*>, 1 << 15> by_first_page{};

// Those that start on this page, and on a few others.
inline std::atomic<Region*>& regions_from(Word page) { return by_first_page[page % by_first_page.size()]; }

// Cheap, and true for few addresses but those of a region.
inline bool may_hold_region(Word from, Word to) {
  constexpr Word max_pages_searched = 256;
  if ((to - from) >> page_bits > max_pages_searched) return true;
  for (Word page = from >> page_bits; page <= to >> page_bits; ++page) {
    if (regions_from(page).load(relaxed) != nullptr) return true;
  }
  return false;
}

inline constinit std::atomic<std::uint32_t> pinned_regions{}, freed_regions{};

// Regions that lie inside a heap block, or overlap a mapping. Those made after the object `newest` are
// spared.
void mark_stale(Word from, Word to, Health health, std::uint64_t newest);
// A freed block that was not unmapped is as good as before once malloc hands it out again, and registration
// caches rely on that.
void revive(Word from, Word to);

void lock_regions_for_fork();
void unlock_regions_after_fork();

}  // namespace rdmasan::shim
