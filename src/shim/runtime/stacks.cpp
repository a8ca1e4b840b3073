#include "shim/runtime/stacks.hpp"

#include "shim/runtime/channel.hpp"
#include "shim/runtime/index.hpp"
#include "shim/runtime/modules.hpp"
#include "shim/runtime/originals.hpp"
#include "shim/runtime/python_frames.hpp"
#include "shim/runtime/unwind_cache.hpp"
#include "shim/runtime/unwinder.hpp"

namespace rdmasan::shim {
namespace {

// The id under which a stack or a module was sent. The key is a hash of its addresses or of its link map.
struct SentId : Node<SentId> {
  std::atomic<std::uint32_t> id;
  SentId* older;
};

constinit std::atomic<std::uint64_t> dlclose_count{};
constinit std::atomic<bool> has_post_sites{};
Pool<SentId> sent_id_pool;
Index<SentId> sent_ids;
SentId* newest_sent_id = nullptr;
std::uint64_t dlcloses_at_purge = 0;

// Returns 0 for an unknown key. The entry may be given to another key while it is being read.
std::uint32_t sent_id(std::uint64_t key) {
  const SentId* entry = sent_ids.find(key);
  const std::uint32_t id = entry != nullptr ? entry->id.load(std::memory_order_acquire) : 0;
  return id != 0 && entry->key.load(relaxed) == key ? id : 0;
}

void remember(std::uint64_t key, std::uint32_t id) {
  const std::lock_guard locked(stacks_lock);
  // The keys from before a dlclose are never asked for again.
  if (const std::uint64_t count = dlclose_count.load(relaxed);
      std::exchange(dlcloses_at_purge, count) != count) {
    while (SentId* entry = newest_sent_id) {
      newest_sent_id = entry->older;
      sent_ids.erase(entry);
      sent_id_pool.give(entry);
    }
  }
  SentId* entry = sent_id_pool.take();
  if (entry == nullptr) return;
  entry->id.store(id, std::memory_order_release);
  if (sent_ids.insert(entry, key)) entry->older = std::exchange(newest_sent_id, entry);
}

// The key is the id of a module that is CPython, or of a native stack that passes through one. An interpreter
// is called only while it is on the caller's stack, so it cannot have been unloaded.
struct KnownInterpreter : Node<KnownInterpreter> {
  Interpreter python;
};

Pool<KnownInterpreter> interpreter_pool;
Index<KnownInterpreter> interpreters;
constinit std::atomic<bool> has_met_python{};

void remember(std::uint32_t id, const Interpreter& python) {
  const std::lock_guard locked(stacks_lock);
  if (KnownInterpreter* known = interpreters.find(id)) {
    // The same library may have been loaded again at another address.
    if (known->python.is_initialized != python.is_initialized) known->python = python;
  } else if (KnownInterpreter* entry = interpreter_pool.take()) {
    entry->python = python;
    interpreters.insert(entry, id);
    has_met_python.store(true, relaxed);
  }
}

const Interpreter* interpreter_of(std::uint32_t id) {
  const KnownInterpreter* entry = id != 0 && has_met_python.load(relaxed) ? interpreters.find(id) : nullptr;
  return entry != nullptr ? &entry->python : nullptr;
}

std::uint32_t module_id(const link_map& module, Word address) {
  const std::uint64_t key = hash_of(word(&module) ^ hash_of(dlclose_count.load(relaxed)));
  if (const std::uint32_t id = sent_id(key)) return id;
  ModuleRecord record;
  describe_module(module, address, record);
  Content content = Content().add(record.name.data()).add(record.path.data()).add(record.identity.build_id());
  for (const std::int64_t part : record.identity.stamp) content.add(part);
  record.id = id_of(content);
  if (Interpreter python{}; bind_interpreter(module, python)) remember(record.id, python);
  if (send(record) != 0) remember(key, record.id);
  return record.id;
}

[[gnu::noinline]] std::uint32_t define_stack(Api api, std::uint64_t key, void* const* addresses, int depth) {
  const NoCancel no_cancel;
  const link_map* shim = shim_module();
  StackRecord record;
  record.head.api = api;
  Content content = Content().add(static_cast<std::uint64_t>(api));
  for (int i = 0; i < depth && record.depth < max_frames; ++i) {
    const link_map* module = module_at(static_cast<char*>(addresses[i]) - 1);
    if (module == shim) continue;
    const Word address = word(addresses[i]);
    const std::uint32_t id = module != nullptr ? module_id(*module, address) : 0;
    record.frames[record.depth++] = {id, module != nullptr ? address - module->l_addr : address};
    content.add(id).add(record.frames[record.depth - 1].offset);
    if (record.interpreter == 0 && interpreter_of(id) != nullptr) record.interpreter = id;
  }
  record.id = id_of(content);
  if (const Interpreter* python = interpreter_of(record.interpreter)) remember(record.id, *python);
  // The id is remembered only once its record is in the ring, so that no other thread can use it first.
  if (send(record) != 0) remember(key, record.id);
  return record.id;
}

std::uint32_t unwind(Api api) {
  std::array<void*, max_unwound_frames> addresses;
  const int depth = static_cast<int>(read_return_addresses(addresses));
  std::uint64_t key = dlclose_count.load(relaxed) << 16 | static_cast<std::uint64_t>(api);
  for (int i = 0; i < depth; ++i) key = hash_of((key << 23 | key >> 41) ^ word(addresses[i]));
  const std::uint32_t id = sent_id(key);
  return id != 0 ? id : define_stack(api, key, addresses.data(), depth);
}

// Returns the id of the stack `inner` with this frame added, or 0 if its record was dropped.
std::uint32_t add_python_frame(std::uint32_t inner, std::string_view line) {
  const Content content = Content().add(~std::uint64_t{inner}).add(line);
  const std::uint64_t key = content.hash();
  if (const std::uint32_t id = sent_id(key)) return id;
  PythonFrameRecord record{.id = id_of(content), .inner = inner};
  std::memcpy(record.text.data(), line.data(), line.size());
  if (send_bytes(record.head, offsetof(PythonFrameRecord, text) + line.size()) == 0) return 0;
  remember(key, record.id);
  return record.id;
}

// Python frames are read anew each time, because all the callers in a script share a few native stacks.
[[gnu::noinline]] std::uint32_t add_python_frames(std::uint32_t stack, const Interpreter& python, Api api) {
  const KeepErrno keep;
  const NoCancel no_cancel;
  // A crash, or a call of free or munmap, may come from the middle of Python's own allocator.
  const bool is_verb = !row_of(api).library().starts_with("libc.so");
  walk_python_frames(
      python, is_verb,
      [](void* state, std::string_view line) {
        auto& inner = *static_cast<std::uint32_t*>(state);
        const std::uint32_t outer = add_python_frame(inner, line);
        if (outer != 0) inner = outer;
        return outer != 0;
      },
      &stack);
  return stack;
}

[[gnu::always_inline]] inline std::uint32_t native_stack(Api api) {
  UnwindCache* cache = UnwindCache::enter(
      word(__builtin_frame_address(0)), dlclose_count.load(relaxed) << 16 | static_cast<std::uint64_t>(api));
  std::uint32_t stack = cache != nullptr ? cache->recognise() : 0;
  if (stack == 0) {
    const KeepErrno keep;
    stack = unwind(api);
    if (cache != nullptr) cache->note(stack);
  }
  if (cache != nullptr) cache->leave();
  return stack;
}

}  // namespace

std::uint32_t current_stack(Api api) {
  const std::uint32_t stack = native_stack(api);
  const Interpreter* python = interpreter_of(stack);
  return python == nullptr ? stack : add_python_frames(stack, *python, api);
}

std::uint16_t post_site(Word key, Api api) {
  constexpr std::size_t places_tried = 8;
  for (std::size_t i = 0; i < places_tried; ++i) {
    const auto place = static_cast<std::uint16_t>((likeliest_post_site(key) + i) % post_sites.size());
    Word holder = post_sites[place].key.load(relaxed);
    if (place != 0 && (holder == 0 || holder == ~key) &&
        post_sites[place].key.compare_exchange_strong(holder, key, relaxed)) {
      // The site will stand for every Python caller, so it must not name the first.
      post_sites[place].stack.store(native_stack(api), relaxed);
      has_post_sites.store(true, relaxed);
      return place;
    }
    if (holder == key) return place;
  }
  return 0;
}

void forget_stacks() {
  dlclose_count.fetch_add(1, relaxed);
  if (!has_post_sites.exchange(false, relaxed)) return;
  for (PostSite& site : post_sites) {
    const Word key = site.key.load(relaxed);
    if (key % 2 == 1) site.key.store(~key, relaxed);
  }
}

}  // namespace rdmasan::shim
