#include "collect/kernel/pointer_scan.hpp"

#include <algorithm>

#include "collect/kernel/bpf/map_values.h"

namespace rdmasan::kernel {
namespace {

// Returns the indexes of the blocks that the range points into.
std::vector<std::size_t> targets_of(AddressRange range, std::span<const ScannedBlock> blocks,
                                    const ReadMemory& read) {
  std::vector<std::size_t> targets;
  for (std::uint64_t done = 0; done < range.size; done += READ_BYTES) {
    for (const std::uint64_t word :
         read(range.start + done, std::min<std::uint64_t>(READ_BYTES, range.size - done))) {
      const auto after = std::ranges::upper_bound(blocks, word, {}, [](auto& b) { return b.range.start; });
      if (after != blocks.begin() && std::prev(after)->range.contains(word))
        targets.push_back(after - blocks.begin() - 1);
    }
  }
  return targets;
}

}  // namespace

void scan_for_pointers(std::span<ScannedBlock> blocks, std::span<const AddressRange> roots,
                       const ReadMemory& read) {
  const auto mark_from = [&](AddressRange root, bool only_orphans) {
    for (std::vector<AddressRange> ranges{root}; !ranges.empty();) {
      const AddressRange range = ranges.back();
      ranges.pop_back();
      for (const std::size_t index : targets_of(range, blocks, read)) {
        ScannedBlock& target = blocks[index];
        if (target.is_referenced || (only_orphans && !target.outlived_module)) continue;
        target.is_referenced = true;
        ranges.push_back(target.range);
      }
    }
  };
  for (const AddressRange& root : roots) mark_from(root, false);
  for (const ScannedBlock& root : blocks) {
    if (!root.outlived_module && !root.is_referenced) mark_from(root.range, true);
  }
  for (std::size_t holder = 0; holder < blocks.size(); ++holder) {
    if (blocks[holder].is_referenced) continue;
    for (const std::size_t index : targets_of(blocks[holder].range, blocks, read)) {
      // Blocks often point back to their holders, so only a pointer from an older block counts.
      ScannedBlock& target = blocks[index];
      const Time limit = target.holder ? blocks[*target.holder].allocated : target.allocated;
      if (!target.is_referenced && blocks[holder].allocated < limit) target.holder = holder;
    }
  }
}

}  // namespace rdmasan::kernel
