#pragma once

#include "shim/runtime/support.hpp"

// The live blocks of glibc's heap, so that an MR that begins at one can be held against its size. A block
// takes the place of any other with the same hash, so not all are known.
namespace rdmasan::shim {

inline constexpr std::size_t smallest_listed_block = 64;

// An entry is a block's address, with some bits of its size above that. They show whether the block is still
// there, since a library may have freed it past the hook.
inline constinit std::array<std::atomic<Word>, 1 << 15> heap_blocks{};
inline constexpr int address_bits = 48;

// Neighbours share a cache line of the table, and the threads' arenas, which lie 64 MiB apart, do not.
[[gnu::always_inline]] inline std::atomic<Word>& place_of_block(Word block) {
  return heap_blocks[(block / smallest_listed_block + (block >> 26) * 4104) % heap_blocks.size()];
}

// glibc keeps a block's size, and three flags, in the word before it.
[[gnu::always_inline]] inline Word header_of(Word block) { return as<Word>(block)[-1]; }

[[gnu::always_inline]] inline Word entry_of(Word block) {
  return block | header_of(block) >> 4 << address_bits;
}

[[gnu::always_inline]] inline bool is_listed_block(Word block) {
  return (place_of_block(block).load(relaxed) & ((Word{1} << address_bits) - 1)) == block;
}

[[gnu::always_inline]] inline void* list_block(void* block) {
  if (block != nullptr) place_of_block(word(block)).store(entry_of(word(block)), relaxed);
  return block;
}

[[gnu::always_inline]] inline void unlist_block(void* block) {
  if (is_listed_block(word(block))) place_of_block(word(block)).store(0, relaxed);
}

}  // namespace rdmasan::shim
