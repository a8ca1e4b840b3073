#pragma once

#include "analysis/ledger/ledger.hpp"

// What the blocks of a ModuleMemorySnapshot mean. `module-memory-leak` and `undrained-qp` share this.
namespace rdmasan {

enum class BlocksFate : std::uint8_t {
  in_use,
  may_be_freed,  // they look lost, but a deferred free may yet come
  handed_over,   // they have outlived their module, and another module points to them
  outlived_module,
  outlived_qp,  // they hold the receives of a destroyed QP
  left_by_connections,
};

BlocksFate fate_of(const ModuleBlocks& site, const Ledger& ledger);
// Returns whether the blocks are lost, and are those of receives that their QP never returned.
bool are_lost_receives(const ModuleBlocks& site, const Ledger& ledger);
// Returns how many of the module's rounds of connections have ended since the first block was allocated.
std::uint64_t rounds_since_first(const ModuleBlocks& site, const Ledger& ledger);
bool module_may_still_free(const Ledger& ledger);

}  // namespace rdmasan
