#include "shim/objects/contexts.hpp"

#include <cstddef>

#include "cpu_shim.hpp"
#include "shim/objects/lifecycle.hpp"
#include "shim/runtime/channel.hpp"
#include "shim/runtime/faults.hpp"
#include "shim/runtime/index.hpp"

namespace rdmasan::shim {
namespace {

struct Slot {
  Api api;
  std::ptrdiff_t offset;  // from the ibv_context, which lies at the end of the verbs_context
};

#define RDMASAN_NO_SLOT(...)
#define RDMASAN_SLOT(name, field, ...) \
  Slot{Api::name##_,                   \
       std::ptrdiff_t{offsetof(verbs_context, field)} - std::ptrdiff_t{offsetof(verbs_context, context)}},
constexpr std::array context_slots{RDMASAN_API(RDMASAN_NO_SLOT, RDMASAN_SLOT)};

struct SharedOriginals : Node<SharedOriginals> {
  Originals functions;
};

Pool<SharedOriginals> originals_pool;
SharedOriginals* newest_originals = nullptr;
Pool<Context> context_pool;
// Entries outlast their contexts, since an orphaned object may still call through one.
Index<Context> contexts;
const Context unhooked{};

// struct verbs_context grows at its front, so an older provider has only the later part.
bool has_slot(ibv_context& context, const Slot& slot) {
  if (slot.offset >= 0) return true;
  const verbs_context* extended = verbs_get_ctx(&context);
  return extended != nullptr && extended->sz >= sizeof context - slot.offset;
}

// Each address at which a context was ever opened has an entry, so the entries share their large tables.
const Originals* share(const Originals& originals) {
  for (const SharedOriginals* known = newest_originals; known != nullptr; known = known->next.load(relaxed)) {
    if (known->functions == originals) return &known->functions;
  }
  SharedOriginals* added = originals_pool.take();
  if (added == nullptr) return nullptr;
  added->functions = originals;
  added->next.store(std::exchange(newest_originals, added), relaxed);
  return &added->functions;
}

void for_each_unhooked(ibv_context& context, const auto& visit) {
  for (const Slot& slot : context_slots) {
    const bool is_wanted = row_of(slot.api).action != Action::data || session()->all_checks || injects_faults;
    if (!is_wanted || !has_slot(context, slot)) continue;
    std::atomic_ref<AnyFunction> pointer(*as<AnyFunction>(word(&context) + slot.offset));
    const AnyFunction original = pointer.load(relaxed);
    // The inline verbs take an empty slot to mean "not supported".
    if (original != nullptr && original != hook_of(slot.api)) visit(slot.api, pointer);
  }
}

void put_hooks(ibv_context& context, Context& entry) {
  const Originals* earlier = entry.originals.load(relaxed);
  Originals originals = earlier != nullptr ? *earlier : Originals{};
  for_each_unhooked(context, [&](Api api, std::atomic_ref<AnyFunction> pointer) {
    originals[static_cast<std::size_t>(api)] = pointer.load(relaxed);
  });
  const Originals* shared = share(originals);
  if (shared == nullptr) return;
  entry.originals.store(shared, std::memory_order_release);
  for_each_unhooked(context, [](Api api, std::atomic_ref<AnyFunction> pointer) {
    pointer.store(hook_of(api), std::memory_order_release);
  });
}

}  // namespace

ibv_context* context_of(Word object, Resource resource) {
  if (is_opaque_kind(resource)) return nullptr;
  switch (resource) {
    case Resource::context: return as<ibv_context>(object);
    case Resource::event_channel: return nullptr;
    case Resource::cm_id: return as<rdma_cm_id>(object)->verbs;
    case Resource::flow: return as<ibv_flow>(object)->context;
    default: return *as<ibv_context*>(object);  // every other kind begins with its context
  }
}

const Context& adopt_context(ibv_context& context, bool just_opened) {
  if (const Context* known = contexts.find(word(&context)); known != nullptr && !just_opened) return *known;
  DeviceRecord record;
  if (context.device != nullptr) copy_text(record.name, context.device->name);
  record.id = id_of(Content().add(record.name.data()));
  send(record);

  const std::lock_guard locked(contexts_lock);
  Context* entry = contexts.find(word(&context));
  if (entry == nullptr) {
    entry = context_pool.take();
    if (entry == nullptr) return unhooked;
    entry->device = new_id();
    entry->device_name = record.id;
    if (!contexts.insert(entry, word(&context))) return unhooked;
  } else if (just_opened) {
    entry->device = new_id();
    entry->device_name = record.id;
  }
  put_hooks(context, *entry);
  return *entry;
}

AnyFunction slot_original(Api api, Word subject) {
  // The program read the hook's address with a plain load, perhaps just as another thread put it there.
  cpu::order_loads();
  const Context* entry = contexts.find(word(context_of(subject, row_of(api).subject)));
  const Originals* originals = entry != nullptr ? entry->originals.load(std::memory_order_acquire) : nullptr;
  return originals != nullptr ? (*originals)[static_cast<std::size_t>(api)] : nullptr;
}

}  // namespace rdmasan::shim
