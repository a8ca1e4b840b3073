#include "shim/runtime/stacks.hpp"

#include "shim/interpose/originals.hpp"
#include "shim/runtime/channel.hpp"
#include "shim/runtime/index.hpp"
#include "shim/runtime/modules.hpp"
#include "shim/runtime/unwind_cache.hpp"
#include "shim/runtime/unwinder.hpp"

namespace rdmasan::shim {
namespace {

// A stack by its hash, or a module by its link map.
struct Known {
  std::atomic<std::uint64_t> key;
  std::atomic<Known*> next;
  std::uint32_t id;
};

SpinLock lock;
Pool<Known> pool;
Index<Known> known;
std::atomic<std::uint64_t> epoch;

void remember(std::uint64_t key, std::uint32_t id) {
  const Locked locked(lock);
  if (Known* entry = pool.take()) {
    entry->id = id;
    known.insert(entry, key);
  }
}

std::uint32_t module_id(const link_map& module, Word address) {
  const std::uint64_t key = scatter(word(&module) ^ scatter(epoch.load(relaxed)));
  if (const Known* entry = known.find(key)) return entry->id;
  ModuleRecord record{.id = new_id()};
  describe_module(module, address, record);
  if (send(record) != 0) remember(key, record.id);
  return record.id;
}

[[gnu::noinline]] std::uint32_t define_stack(Api api, std::uint64_t key, void* const* addresses, int depth) {
  const NoCancel no_cancel;
  const link_map* shim = shim_module();
  StackRecord record{.id = new_id()};
  record.head.api = api;
  for (int i = 0; i < depth; ++i) {
    const link_map* module = module_at(static_cast<char*>(addresses[i]) - 1);
    if (module == shim) continue;
    const Word address = word(addresses[i]);
    record.frames[record.depth++] =
        module == nullptr ? StackRecord::Address{0, address}
                          : StackRecord::Address{module_id(*module, address), address - module->l_addr};
  }
  // Remembered only once it is in the ring, so that no other thread can use the id first.
  if (send(record) != 0) remember(key, record.id);
  return record.id;
}

std::uint32_t unwind(Api api) {
  std::array<void*, max_frames> addresses;
  const int depth = static_cast<int>(read_return_addresses(addresses));
  std::uint64_t key = epoch.load(relaxed) << 16 | static_cast<std::uint64_t>(api);
  for (int i = 0; i < depth; ++i) key = scatter((key << 23 | key >> 41) ^ word(addresses[i]));
  const Known* entry = known.find(key);
  return entry != nullptr ? entry->id : define_stack(api, key, addresses.data(), depth);
}

}  // namespace

std::uint32_t current_stack(Api api) {
  UnwindCache* cache = UnwindCache::enter(word(__builtin_frame_address(0)),
                                          epoch.load(relaxed) << 16 | static_cast<std::uint64_t>(api));
  std::uint32_t stack = cache != nullptr ? cache->recognise() : 0;
  if (stack == 0) {
    const KeepErrno keep;
    stack = unwind(api);
    if (cache != nullptr) cache->note(stack);
  }
  if (cache != nullptr) cache->leave();
  return stack;
}

void forget_stacks() { epoch.fetch_add(1, relaxed); }

void lock_stacks_for_fork() { lock.lock(); }
void unlock_stacks_after_fork() { lock.unlock(); }

}  // namespace rdmasan::shim
