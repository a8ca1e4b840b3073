#pragma once

#include "model/misuse.hpp"
#include "shim/abi/api.hpp"
#include "shim/runtime/index.hpp"

// The objects of this process, by the pointers that the program holds.
namespace rdmasan::shim {

enum class State : std::uint8_t { live, dying, dead };

struct EventCount {
  std::atomic<std::int32_t> unacked;
  std::atomic<std::uint32_t> stack;  // that took the oldest of them
};

struct Handle {
  std::atomic<std::uint64_t> key;
  std::atomic<Handle*> next;
  std::atomic<State> state;
  Resource resource;
  std::atomic<bool> misuse_emitted;
  std::uint32_t process;
  std::atomic<void*> detail;  // its Queue, Completions or Region
  std::uint64_t id;
  std::uint64_t context;
  std::uint32_t device;
  std::uint32_t created_stack;
  std::atomic<std::uint32_t> destroyed_stack;
  std::atomic<Word> destroyer;       // the thread, while it is dying
  std::array<EventCount, 2> events;  // its usual kind, and for a CQ the async ones too
  void* quarantined;                 // the memory that the library meant to free
};

inline constinit Index<Handle> handles{};

// Null for an unknown handle. A dead one stays known for a while.
inline Handle* find_handle(Word address, Resource resource) {
  Handle* handle = handles.find(address);
  return handle != nullptr && handle->resource == resource ? handle : nullptr;
}

struct Birth {
  Resource resource;
  std::uint64_t id;
  std::uint64_t context;
  std::uint32_t device;
  std::uint32_t stack;
};

// Null if there is no memory.
Handle* add_handle(Word address, const Birth& birth);

// Keeps it as a tombstone. `memory` is held back for as long, so that a late use finds the object's pointers
// intact and reaches a hook, and so that nothing else gets its address.
void quarantine_handle(Handle& handle, std::uint64_t id, void* memory);

// The destroy stack of the last object of that kind, which is the likely reason for a null handle.
std::uint32_t last_destroyed_stack(Resource resource);

void lock_handles_for_fork();
void unlock_handles_after_fork();

}  // namespace rdmasan::shim
