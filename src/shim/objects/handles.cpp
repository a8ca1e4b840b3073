#include "shim/objects/handles.hpp"

#include "shim/datapath/queues.hpp"
#include "shim/objects/quarantine.hpp"
#include "shim/runtime/channel.hpp"

namespace rdmasan::shim {

namespace {

struct Quarantined {
  Handle* handle;
  std::uint64_t id;
  void* memory;  // here too, where LeakSanitizer looks
};

SpinLock lock;
Pool<Handle> pool;
std::array<Quarantined, 1024> quarantine_ring;
std::size_t next_quarantined = 0;
std::array<std::atomic<std::uint32_t>, resource_count> last_destroyed;

}  // namespace

Handle* add_handle(Word address, const Birth& birth) {
  const std::uint32_t process = this_process();
  // Only where its memory was not held back can an address come round while it is still known.
  if (Handle* earlier = handles.find(address)) {
    if (void* detail = earlier->detail.exchange(nullptr)) drop_detail(earlier->resource, detail);
  }
  const Locked locked(lock);
  Handle* const known = handles.find(address);
  Handle* handle = known != nullptr ? known : pool.take();
  if (handle == nullptr) return nullptr;
  handle->resource = birth.resource;
  handle->process = process;
  handle->id = birth.id;
  handle->context = birth.context;
  handle->device = birth.device;
  handle->created_stack = birth.stack;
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
    const Locked locked(lock);
    // Where the memory could not be held back, another thread may have made an object there already.
    if (handle.id == id) {
      handle.quarantined = memory;
      handle.state.store(State::dead, std::memory_order_release);
      last_destroyed[static_cast<std::size_t>(handle.resource)].store(handle.destroyed_stack.load(relaxed),
                                                                      relaxed);
    }
    oldest = std::exchange(quarantine_ring[next_quarantined++ % quarantine_ring.size()],
                           Quarantined{&handle, id, memory});
    if (oldest.handle != nullptr && oldest.handle->id == oldest.id) {
      resource = oldest.handle->resource;
      detail = oldest.handle->detail.exchange(nullptr);
      handles.erase(oldest.handle);
      pool.give(oldest.handle);
    }
  }
  if (detail != nullptr) drop_detail(resource, detail);
  if (oldest.memory != nullptr) next_free.get()(oldest.memory);
}

std::uint32_t last_destroyed_stack(Resource resource) {
  return last_destroyed[static_cast<std::size_t>(resource)].load(relaxed);
}

void lock_handles_for_fork() { lock.lock(); }
void unlock_handles_after_fork() { lock.unlock(); }

}  // namespace rdmasan::shim
