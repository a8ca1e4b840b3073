#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "shim/abi/stale_ranges.hpp"

namespace rdmasan::shim {

// The remote keys under which some range must not be used. The owner of an MR learns nothing of a remote read
// or write, so it lists the key here, for the other processes of the run to check as they post. A key takes
// the place of any other with the same hash.
struct StaleKeys {
  struct Entry {
    std::uint64_t mr;
    std::uint64_t start;       // the address by which a request names the MR's first byte
    std::uint64_t block_size;  // of the heap block that the MR outruns, if no memory is gone
    StaleRanges stale;
    std::uint32_t created_stack;
    bool was_freed;
  };

  static constexpr int bits = 14;
  static std::size_t place_of(std::uint32_t key) { return key * 0x9e3779b1U >> (32 - bits); }

  // The keys lie apart from the entries, so that a post reads one word of a small table. Each is inverted, so
  // that an empty place does not match the common key 0.
  std::array<std::atomic<std::uint32_t>, 1 << bits> keys;
  std::array<std::atomic<std::uint32_t>, 1 << bits> versions;  // odd while the entry is being written
  std::array<Entry, 1 << bits> entries;
};

}  // namespace rdmasan::shim
