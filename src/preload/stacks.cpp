#include "preload/stacks.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>

#include "preload/channel.hpp"
#include "preload/index.hpp"
#include "preload/shortcuts.hpp"
#include "preload/unwinder.hpp"

namespace rdmasan::preload {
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

// The link map's own name may be empty, or relative to a folder that the program has left.
void find_mapped_file(Word address, std::array<char, 4096>& path) {
  std::FILE* maps = std::fopen("/proc/self/maps", "re");
  if (maps == nullptr) return;
  char* line = nullptr;
  std::size_t capacity = 0;
  while (::getline(&line, &capacity, maps) > 0) {
    char* rest = nullptr;
    const Word start = std::strtoull(line, &rest, 16);
    if (address < start || address >= std::strtoull(rest + 1, nullptr, 16)) continue;
    line[std::strcspn(line, "\n")] = '\0';
    if (const char* file = std::strchr(line, '/')) copy_text(path, file);
    break;
  }
  std::free(line);
  std::fclose(maps);
}

const link_map* module_at(const void* address) {
  Dl_info info;
  link_map* module = nullptr;
  return ::dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0 ? module
                                                                                            : nullptr;
}

std::uint32_t module_id(const link_map& module, Word address) {
  const std::uint64_t key = scatter(word(&module) ^ scatter(epoch.load(relaxed)));
  if (const Known* entry = known.find(key)) return entry->id;
  ModuleRecord record{.id = new_id()};
  if (module.l_name[0] == '/') {
    copy_text(record.path, module.l_name);
  } else {
    find_mapped_file(address, record.path);
  }
  const char* name = module.l_name[0] != '\0' ? module.l_name : record.path.data();
  const char* slash = std::strrchr(name, '/');
  copy_text(record.name, slash != nullptr ? slash + 1 : name);
  if (send(record) != 0) remember(key, record.id);
  return record.id;
}

[[gnu::noinline]] std::uint32_t define_stack(Api api, std::uint64_t key, void* const* addresses, int depth) {
  const NoCancel no_cancel;
  const link_map* shim = module_at(&known);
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
  std::array<void*, most_frames> addresses;
  const int depth = static_cast<int>(read_return_addresses(addresses));
  std::uint64_t key = epoch.load(relaxed) << 16 | static_cast<std::uint64_t>(api);
  for (int i = 0; i < depth; ++i) key = scatter((key << 23 | key >> 41) ^ word(addresses[i]));
  const Known* entry = known.find(key);
  return entry != nullptr ? entry->id : define_stack(api, key, addresses.data(), depth);
}

}  // namespace

std::uint32_t current_stack(Api api) {
  Shortcut* shortcut = Shortcut::enter(word(__builtin_frame_address(0)),
                                       epoch.load(relaxed) << 16 | static_cast<std::uint64_t>(api));
  std::uint32_t stack = shortcut != nullptr ? shortcut->recognise() : 0;
  if (stack == 0) {
    const KeepErrno keep;
    stack = unwind(api);
    if (shortcut != nullptr) shortcut->note(stack);
  }
  if (shortcut != nullptr) shortcut->leave();
  return stack;
}

void forget_stacks() { epoch.fetch_add(1, relaxed); }

void lock_stacks_for_fork() { lock.lock(); }
void unlock_stacks_after_fork() { lock.unlock(); }

}  // namespace rdmasan::preload
