#pragma once

#include "shim/objects/checks.hpp"
#include "shim/objects/create_arguments.hpp"

// Memory regions by their local key, and what has become of their memory.
namespace rdmasan::shim {

enum class Health : std::uint8_t { valid, freed, unmapped, deregistered };

struct alignas(64) Region : Node<Region> {
  std::uint64_t start;  // the address by which an SGE names the first byte
  std::uint64_t length;
  std::uint32_t pd;  // the kernel's handle, which a parent domain shares with its PD
  bool writable;
  std::atomic<Health> health;

  bool indexed;
  const Handle* mr;
  Word memory;  // the address that the MR pins in this process, or 0
  Word stale_from, stale_to;
  std::uint32_t stale_stack;
  Region *next_in_list, *previous_in_list, *newer, *older;
};

inline constinit Index<Region> regions{};

inline std::uint64_t key_in(std::uint32_t device, std::uint32_t number) {
  return std::uint64_t{device} << 32 | number;
}

void add_region(Handle& handle, const ibv_mr& mr, const std::optional<Registration>& given);
void change_region(Handle& handle, const Invocation& rereg);
void retire_region(Region& region);
void drop_region(Region& region);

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

// Marks the regions that lie inside a freed block, or overlap an unmapped range. MRs with an id above
// `newest` were registered afterwards, and are spared.
void mark_stale(Word from, Word to, Health health, std::uint64_t newest);
// Marks freed regions as valid again, because malloc has handed out their memory, which was never unmapped.
// Registration caches rely on that.
void revive(Word from, Word to);

}  // namespace rdmasan::shim
