#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "model/event.hpp"

namespace rdmasan::kernel {

// Returns the words of a range of at most READ_BYTES, or nothing if it cannot be read.
using ReadMemory = std::function<std::span<const std::uint64_t>(std::uint64_t address, std::uint64_t bytes)>;

struct ScannedBlock {
  AddressRange range;
  Time allocated{};
  bool outlived_module = false;
  // The scan sets these two.
  bool is_referenced = false;
  std::optional<std::size_t>
      holder;  // the index of an older block that is unreferenced too, and points to it
};

// Looks for pointers into the blocks, which must be sorted by address, as kmemleak does. A block is
// referenced if a root leads to it. For a block that outlived its module, the blocks of loaded modules are
// roots too.
void scan_for_pointers(std::span<ScannedBlock> blocks, std::span<const AddressRange> roots,
                       const ReadMemory& read);

}  // namespace rdmasan::kernel
