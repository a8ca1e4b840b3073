#include "shim/objects/handles.hpp"

#include "shim/datapath/queues.hpp"
#include "shim/objects/quarantine.hpp"
#include "shim/runtime/channel.hpp"

namespace rdmasan::shim {
namespace {

struct Quarantined {
  Handle* handle;
  std::uint64_t id;
  void* memory;  // a copy of the handle's pointer, in static memory where LeakSanitizer sees it
};

Pool<Handle> handle_pool;
std::array<Quarantined, quarantine_size> quarantine_ring;
std::size_t next_quarantined = 0;
std::array<std::atomic<std::uint32_t>, resource_count> last_destroyed;

}  // namespace

Handle* add_handle(Word address, const CreatedRecord& record) {
  const std::uint32_t process = this_process();
  // An address that is still known can be reused only if the old object's memory was not quarantined.
  if (Handle* earlier = handles.find(address)) {
    if (void* detail = earlier->detail.exchange(nullptr)) drop_detail(earlier->resource, detail);
  }
  const std::lock_guard locked(handles_lock);
  Handle* const known = handles.find(address);
  Handle* handle = known != nullptr ? known : handle_pool.take();
  if (handle == nullptr) return nullptr;
  handle->resource = record.head.resource;
  handle->process = process;
  handle->id = record.object;
  handle->is_opaque = record.is_devx || is_opaque_kind(handle->resource);
  handle->context = record.context;
  handle->number_key = 0;
  handle->device = record.device;
  handle->device_name = record.device_name;
  handle->created_stack = record.stack;
  handle->quarantined = nullptr;
  handle->destroyed_stack.store(0, relaxed);
  handle->misuse_emitted.store(false, relaxed);
  for (EventCount& count : handle->events) count.unacked.store(0, relaxed);
  handle->state.store(State::live, std::memory_order_release);
  return known != nullptr || handles.insert(handle, address) ? handle : nullptr;
}

void quarantine_handle(Handle& handle, std::uint64_t id, void* memory) {
  Quarantined oldest{};
  Resource resource{};
  void* detail = nullptr;
  {
    const std::lock_guard locked(handles_lock);
    // If the memory could not be quarantined, another thread may have made an object there already.
    if (handle.id == id) {
      handle.quarantined = memory;
      handle.state.store(State::destroyed, std::memory_order_release);
      last_destroyed[static_cast<std::size_t>(handle.resource)].store(handle.destroyed_stack.load(relaxed),
                                                                      relaxed);
    }
    oldest = std::exchange(quarantine_ring[next_quarantined++ % quarantine_ring.size()],
                           Quarantined{&handle, id, memory});
    if (oldest.handle != nullptr && oldest.handle->id == oldest.id) {
      resource = oldest.handle->resource;
      detail = oldest.handle->detail.exchange(nullptr);
      handles.erase(oldest.handle);
      handle_pool.give(oldest.handle);
    }
  }
  if (detail != nullptr) drop_detail(resource, detail);
  if (oldest.memory != nullptr) next_free.get()(oldest.memory);
}

std::uint32_t last_destroyed_stack(Resource resource) {
  return last_destroyed[static_cast<std::size_t>(resource)].load(relaxed);
}

}  // namespace rdmasan::shim
