#pragma once

#include "shim/runtime/support.hpp"

// The live blocks of glibc's heap, so that an MR that begins at one can be held against its size. A block
// takes the place of any other with the same hash, so not all are known.
namespace rdmasan::shim {

inline constexpr std::size_t smallest_listed_block = 64;

inline constinit std::array<std::atomic<void*>, 1 << 15> heap_blocks{};

// Neighbours share a cache line of the table, and the threads' arenas, which lie 64 MiB apart, do not.
[[gnu::always_inline]] inline std::atomic<void*>& place_of_block(Word address) {
  return heap_blocks[(address / smallest_listed_block + (address >> 26) * 4104) % heap_blocks.size()];
}

inline bool is_heap_block(Word address) { return word(place_of_block(address).load(relaxed)) == address; }

}  // namespace rdmasan::shim
