#pragma once

#include "shim/abi/queue_state.hpp"
#include "shim/datapath/regions.hpp"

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

// Returns the detail of a live object of this process. On null, the caller must use `check_handle`.
template <class Detail>
[[gnu::always_inline]] inline Detail* fast_path_detail(const void* object, Resource resource) {
  const Handle* handle = handles.search(word(object));
  return is_usable(handle) && handle->resource == resource ? detail_of<Detail>(handle) : nullptr;
}

// The control path calls these to update the data path. All do nothing under --checks lifecycle.
void after_create(Handle& handle, Word address, const CreateArguments& given);
void after_use(const Invocation& call);
// These bracket ibv_get_cq_event. `woken` is the CQ whose event it has returned, or null.
void before_wait(const Invocation& call);
void after_wait(const Invocation& call, const ibv_cq* woken);
void before_destroy(Handle& handle, std::uint32_t stack);
void after_destroy(Handle& handle);
void drop_detail(Resource resource, void* detail);
void emit_all_counts();

}  // namespace rdmasan::shim
