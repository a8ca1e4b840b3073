#pragma once

#include "shim/abi/queue_state.hpp"
#include "shim/datapath/regions.hpp"
#include "shim/runtime/faults.hpp"
#include "shim/runtime/shortcuts.hpp"

// The state behind the checks of posts and polls. All of it is allocated when its QP, SRQ or CQ is created.
namespace rdmasan::shim {

inline constinit Index<Queue> queues_by_number{};
inline constinit Queue* newest_queue = nullptr;  // the list of live QPs, under `queues_lock`
// Some PD or MR was made where the shim could not see it, so any key may be good.
inline constinit std::atomic<bool> has_unseen_keys{};

template <class Detail>
Detail* detail_of(const Handle* handle) {
  return handle != nullptr ? static_cast<Detail*>(handle->detail.load(std::memory_order_acquire)) : nullptr;
}

// These two lead from the program's pointer to a live object of this process. Under --fail they stay empty.
inline constinit Shortcuts<Queue, &Queue::shortcut> queue_shortcuts{};
inline constinit Shortcuts<Cq, &Cq::shortcut> cq_shortcuts{};
// This one leads from the number in a completion to a QP that has not been destroyed.
inline constinit Shortcuts<Queue, &Queue::number_shortcut> number_shortcuts{};

// The QP that this thread has posted to or had a completion of last. The next completion is often its own,
// and a right guess spares the processor its wait for two reads of memory.
inline constinit thread_local Queue* last_queue = nullptr;

// Does what `check_handle` does, returns the object's detail, and opens the shortcut for the next call.
template <class Detail, auto field>
Detail* check_and_open(Shortcuts<Detail, field>& shortcuts, const void* object, Resource resource, Api api) {
  const Handle* handle = check_handle(word(object), resource, api);
  Detail* detail = detail_of<Detail>(handle);
  if (detail != nullptr && !injects_faults)
    shortcuts.open(word(object), *detail, [&] { return is_usable(handle); });
  return detail;
}

// A forked child must not reach its parent's objects unchecked.
inline void forget_shortcuts_after_fork() {
  queue_shortcuts.clear();
  cq_shortcuts.clear();
}

// The control path calls these to update the data path. All do nothing under --checks lifecycle.
void after_create(Handle& handle, Word address, const CreateArguments& given);
void after_use(const Invocation& call);
// These bracket ibv_get_cq_event. `woken` is the CQ whose event it has returned, or null.
void before_wait(const Invocation& call);
void after_wait(const Invocation& call, const ibv_cq* woken);
// The handle must no longer be live.
void before_destroy(Handle& handle, std::uint32_t stack);
void after_destroy(Handle& handle);
void drop_detail(Resource resource, void* detail);
void emit_all_counts();

}  // namespace rdmasan::shim
