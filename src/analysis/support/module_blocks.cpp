#include "analysis/support/module_blocks.hpp"

#include <algorithm>

namespace rdmasan {
namespace {

// Fewer rounds cannot tell a leak from a cache that is filled on first use and topped up once.
constexpr std::uint64_t min_rounds = 3;

std::uint64_t rounds_since(Time time, const Rounds& rounds) {
  const auto first = std::ranges::lower_bound(rounds.ends, time, {}, &Rounds::End::time);
  return first == rounds.ends.end() ? 0 : rounds.ends.back().ordinal - first->ordinal + 1;
}

// An owner that keeps all its receives in one block frees that block whatever becomes of them.
bool has_block_for_each_receive(const ModuleBlocks& site) {
  return site.receives > 0 && site.blocks >= site.receives;
}

// A stack without the module is a sign that the module's old address was taken over by other code.
bool was_allocated_by_module(const ModuleBlocks& site, const Ledger& ledger) {
  const Stack& stack = ledger.stack(site.stack);
  const auto caller = std::ranges::find_if(stack, [](const Frame& f) { return f.module != kernel_image; });
  return caller != stack.end() && caller->module == ledger.names().text_from_event(site.module);
}

}  // namespace

std::uint64_t rounds_since_first(const ModuleBlocks& site, const Ledger& ledger) {
  return rounds_since(site.first, ledger.connections().rounds_of(ledger.names().own(site.module)));
}

BlocksFate fate_of(const ModuleBlocks& site, const Ledger& ledger) {
  if (!was_allocated_by_module(site, ledger)) return BlocksFate::in_use;
  const ModuleMemorySnapshot& snapshot = ledger.module_memory();
  const auto is_young = [&](Time orphaned) { return snapshot.taken - orphaned < deferred_free_grace; };
  if (site.outlived_module) {
    return is_young(site.orphaned) ? BlocksFate::may_be_freed
           : site.is_referenced    ? BlocksFate::handed_over
                                   : BlocksFate::outlived_module;
  }
  const Rounds& rounds = ledger.connections().rounds_of(ledger.names().own(site.module));
  if (site.is_referenced || rounds.live_qps > 0 || rounds.ends.empty()) return BlocksFate::in_use;
  const std::uint64_t ended = rounds_since(site.first, rounds);
  const bool recurs = ended + 1 >= min_rounds + std::max<std::uint64_t>(1, rounds_since(site.last, rounds)) &&
                      site.blocks >= min_rounds && site.blocks * 2 > ended;
  if (!recurs && !has_block_for_each_receive(site)) return BlocksFate::in_use;
  if (is_young(rounds.ends.back().time)) return BlocksFate::may_be_freed;
  if (!snapshot.is_final || !ledger.session().settled) return BlocksFate::in_use;
  return has_block_for_each_receive(site) ? BlocksFate::outlived_qp : BlocksFate::left_by_connections;
}

bool are_lost_receives(const ModuleBlocks& site, const Ledger& ledger) {
  const BlocksFate fate = fate_of(site, ledger);
  return fate == BlocksFate::outlived_qp ||
         (fate == BlocksFate::outlived_module && has_block_for_each_receive(site));
}

bool module_may_still_free(const Ledger& ledger) {
  return std::ranges::any_of(ledger.module_memory().sites, [&](const ModuleBlocks& site) {
    return fate_of(site, ledger) == BlocksFate::may_be_freed;
  });
}

}  // namespace rdmasan
