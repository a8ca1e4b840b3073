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
  std::uint32_t id;
};

Pool<SentId> sent_id_pool;
Index<SentId> sent_ids;

void remember(std::uint64_t key, std::uint32_t id) {
  const std::lock_guard locked(stacks_lock);
  if (SentId* entry = sent_id_pool.take()) {
    entry->id = id;
    sent_ids.insert(entry, key);
  }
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
  if (KnownInterpreter* entry = interpreter_pool.take()) {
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
  if (const SentId* entry = sent_ids.find(key)) return entry->id;
  ModuleRecord record{.id = new_id()};
  describe_module(module, address, record);
  if (Interpreter python{}; bind_interpreter(module, python)) remember(record.id, python);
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
    const std::uint32_t id = module != nullptr ? module_id(*module, address) : 0;
    record.frames[record.depth++] = {id, module != nullptr ? address - module->l_addr : address};
    if (record.interpreter == 0 && interpreter_of(id) != nullptr) record.interpreter = id;
  }
  if (const Interpreter* python = interpreter_of(record.interpreter)) remember(record.id, *python);
  // The id is remembered only once its record is in the ring, so that no other thread can use it first.
  if (send(record) != 0) remember(key, record.id);
  return record.id;
}

std::uint32_t unwind(Api api) {
  std::array<void*, max_frames> addresses;
  const int depth = static_cast<int>(read_return_addresses(addresses));
  std::uint64_t key = dlclose_count.load(relaxed) << 16 | static_cast<std::uint64_t>(api);
  for (int i = 0; i < depth; ++i) key = hash_of((key << 23 | key >> 41) ^ word(addresses[i]));
  const SentId* entry = sent_ids.find(key);
  return entry != nullptr ? entry->id : define_stack(api, key, addresses.data(), depth);
}

// Returns the id of the stack `inner` with this frame added, or 0 if its record was dropped.
std::uint32_t add_python_frame(std::uint32_t inner, std::string_view line) {
  std::uint64_t key = hash_of(~std::uint64_t{inner});
  for (const char c : line) key = hash_of((key << 23 | key >> 41) ^ static_cast<unsigned char>(c));
  if (const SentId* entry = sent_ids.find(key)) return entry->id;
  PythonFrameRecord record{.id = new_id(), .inner = inner};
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

std::uint16_t find_post_site(Word key, Api api) {
  constexpr std::size_t places_tried = 8;
  for (std::size_t i = 0; i < places_tried; ++i) {
    const auto place = static_cast<std::uint16_t>(((key >> 52) + i) % post_sites.size());
    Word holder = post_sites[place].key.load(relaxed);
    if (place != 0 && holder == 0 && post_sites[place].key.compare_exchange_strong(holder, key, relaxed)) {
      // The site will stand for every Python caller, so it must not name the first.
      post_sites[place].stack.store(native_stack(api), relaxed);
      return place;
    }
    if (holder == key) return place;
  }
  return 0;
}

void forget_stacks() { dlclose_count.fetch_add(1, relaxed); }

}  // namespace rdmasan::shim
