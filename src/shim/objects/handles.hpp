#pragma once

#include "shim/abi/protocol.hpp"
#include "shim/runtime/index.hpp"

// The objects of this process, by the pointers that the program holds.
namespace rdmasan::shim {

enum class State : std::uint8_t { live, destroying, destroyed };

struct EventCount {
  std::atomic<std::int32_t> unacked;
  std::atomic<std::uint32_t> stack;  // where the oldest of them was taken
};

struct Handle : Node<Handle> {
  std::atomic<State> state;
  Resource resource;
  std::atomic<bool> misuse_emitted;
  bool is_opaque;  // the object is no struct of verbs.h, whatever its kind
  std::uint32_t process;
  std::atomic<void*> detail;  // its Queue, Cq, Channel or Region
  std::uint64_t id;
  std::uint32_t device, device_name;  // as in CreatedRecord
  std::uint32_t created_stack;
  std::atomic<std::uint32_t> destroyed_stack;
  std::atomic<Word> destroyer;       // the thread that is destroying it
  std::array<EventCount, 2> events;  // [1] is only for a CQ's asynchronous events
  void* quarantined;                 // the memory that the library meant to free
  std::uint64_t context;             // the id of its device context, or 0
  std::uint64_t number_key;          // how DEVX commands refer to it, or 0
};

inline constinit Index<Handle> handles{};

// Returns null for an unknown address. A destroyed object is found for as long as it is in quarantine.
inline Handle* find_handle(Word address, Resource resource) {
  Handle* handle = handles.find(address);
  return handle != nullptr && handle->resource == resource ? handle : nullptr;
}

// No object of these kinds is a struct of verbs.h.
constexpr bool is_opaque_kind(Resource resource) {
  using enum Resource;
  return resource == devx || resource == mkey || resource == umem || resource == uar ||
         resource == steering || resource == buf || resource == other;
}

// Returns null if there is no memory.
Handle* add_handle(Word address, const CreatedRecord& record);

inline constexpr std::size_t quarantine_size = 1024;

// Marks the object as destroyed, and keeps its handle and `memory` for the next `quarantine_size` destroys.
// So a late use finds the object's pointers intact and reaches a hook, and nothing else gets its address.
void quarantine_handle(Handle& handle, std::uint64_t id, void* memory);

// Returns where an object of this kind was last destroyed, which is the likely reason for a null handle.
std::uint32_t last_destroyed_stack(Resource resource);

}  // namespace rdmasan::shim
