#include "collect/kernel/module_memory.hpp"

#include <algorithm>

#include "collect/kernel/registry.hpp"

namespace rdmasan::kernel {

void ModuleMemory::add(const AbandonedReceive& receive) {
  constexpr std::size_t max_receives = 4096;
  receives_.push_back(receive);
  if (receives_.size() > max_receives) receives_.pop_front();
  has_suspects_ = true;
}

// Returns the sites that still hold an abandoned receive, and forgets the receives whose memory is gone.
std::map<ModuleMemory::Site, ModuleMemory::AbandonedReceive> ModuleMemory::match_receives(
    const BlockReading& own) {
  std::map<Site, AbandonedReceive> sites;
  std::erase_if(receives_, [&](const AbandonedReceive& receive) {
    const auto after = std::ranges::upper_bound(own.blocks, receive.id, {}, [](auto& b) { return b.first; });
    if (after == own.blocks.begin()) return true;
    const auto& [address, memory] = *std::prev(after);
    if (receive.id - address >= memory.bytes || own.allocated(memory) > receive.destroyed) return true;
    sites.try_emplace({memory.module, own.stack_of(memory.stack)}, receive);
    return false;
  });
  return sites;
}

void ModuleMemory::scan(const BlockReading& own, const ReadMemory& read) {
  std::vector<ScannedBlock> blocks;
  blocks.reserve(own.blocks.size());
  for (const auto& [address, memory] : own.blocks) {
    blocks.push_back(
        {{address, memory.bytes}, own.allocated(memory), modules_.find(memory.module)->unloaded.has_value()});
  }
  std::vector<AddressRange> roots;
  for (const auto& [name, variables] : modules_.variables()) roots.push_back(variables);
  scan_for_pointers(blocks, roots, read);
  scanned_.clear();
  for (const ScannedBlock& scanned : blocks) {
    scanned_[scanned.range.start] = {
        scanned.is_referenced,
        scanned.holder ? own.stack_of(own.blocks[*scanned.holder].second.stack) : StackId::none};
  }
}

ModuleMemorySnapshot ModuleMemory::snapshot(const BlockReading& reading, Stage stage,
                                            const ReadMemory& read) {
  // What a driver allocates inside a create call is its object's, and DriverMemory sums that.
  BlockReading own = reading;
  std::erase_if(own.blocks, [&](const auto& entry) {
    return entry.second.creation != 0 || modules_.find(entry.second.module) == nullptr;
  });
  const auto address_of = [](const auto& entry) { return entry.first; };
  if (!std::ranges::is_sorted(own.blocks, {}, address_of)) std::ranges::sort(own.blocks, {}, address_of);
  const auto receives = match_receives(own);
  const auto describe = [&](const block& memory) {
    const RdmaModule& module = *modules_.find(memory.module);
    const StackId stack = own.stack_of(memory.stack);
    const AbandonedReceive receive = value_at(receives, {memory.module, stack});
    return ModuleBlocks{.module = module.name,
                        .stack = stack,
                        .first = own.allocated(memory),
                        .outlived_module = module.unloaded.has_value(),
                        .orphaned = module.unloaded.value_or(receive.destroyed),
                        .receives_of = receive.qp_created,
                        .receives = receive.outstanding};
  };
  const auto is_suspect = [](const ModuleBlocks& site) { return site.outlived_module || site.receives > 0; };

  // A scan reads every block, so it waits until some block has had its time to be freed.
  const bool needs_scan = std::ranges::any_of(own.blocks, [&](const auto& entry) {
    const ModuleBlocks site = describe(entry.second);
    return stage == Stage::final || (site.outlived_module && own.now - site.orphaned >= deferred_free_grace &&
                                     !scanned_.contains(entry.first));
  });
  if (needs_scan) scan(own, read);

  std::map<std::pair<Site, bool>, ModuleBlocks> sites;
  for (const auto& [address, memory] : own.blocks) {
    const ModuleBlocks one = describe(memory);
    if (stage == Stage::running && !is_suspect(one)) continue;
    const Pointers pointers = value_at(scanned_, address);
    ModuleBlocks& site =
        sites.try_emplace({{memory.module, one.stack}, pointers.is_referenced}, one).first->second;
    site.is_referenced = pointers.is_referenced;
    if (pointers.holder != one.stack && pointers.holder != StackId::none) site.holder = pointers.holder;
    ++site.blocks;
    site.bytes += memory.bytes;
    site.first = std::min(site.first, one.first);
    site.last = std::max(site.last, one.first);
  }
  ModuleMemorySnapshot snapshot{.taken = own.now, .is_final = stage == Stage::final};
  has_suspects_ = is_in_doubt_ = false;
  for (const auto& [key, site] : sites) {
    has_suspects_ |= is_suspect(site);
    if (own.may_be_freed(site.blocks, site.first)) {
      is_in_doubt_ |= site.outlived_module && !site.is_referenced;
    } else if (is_suspect(site) || site.blocks > 1) {
      snapshot.sites.push_back(site);
    }
  }
  return snapshot;
}

}  // namespace rdmasan::kernel
