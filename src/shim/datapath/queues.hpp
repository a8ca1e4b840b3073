#pragma once

#include "shim/datapath/regions.hpp"
#include "shim/runtime/biased_lock.hpp"

// The state behind the checks of posts and polls. All of it is allocated when its QP, SRQ or CQ is created.
namespace rdmasan::shim {

struct Queue;

struct Cq : Node<Cq> {
  AnyFunction poll;
  std::atomic<bool> has_lost_sends;  // the next use of this CQ must be reported
  std::atomic<bool> can_overrun;     // its send queues are deeper than it, so `uncollected` is kept
  std::atomic<bool> is_anonymous;    // its completions do not name their QP
  bool ignores_overrun;
  bool gives_qp_num;
  std::atomic<bool> overrun_emitted;
  std::uint32_t device;
  std::uint32_t size;
  std::uint32_t attached;
  std::uint64_t attached_depth;
  std::uint64_t id;
  Queue* only_queue;
  AnyFunction start_poll, next_poll;
  alignas(64) std::atomic<std::int64_t> uncollected;
};

// A send that still holds a slot. On real hardware it does until its completion or a later one is polled.
struct Sent {
  std::uint64_t wr_id;
  std::array<const Handle*, 2> needs;  // the handles of its first MRs, or of its AH
  std::uint32_t length;
  std::uint8_t opcode;
  bool signaled;
  bool counted;  // in its CQ's `uncollected`
};

inline constexpr std::size_t builder_slots = 21;  // from wr_atomic_cmp_swp to wr_atomic_write

// A QP, or an SRQ, which uses only the fields for receives. Posters write `head` and pollers write `tail`.
// The fields that the fast paths touch come first.
struct alignas(64) Queue {
  BiasedLock posting;
  std::atomic<std::uint64_t> head;
  std::uint64_t next_head;  // the head once the sends that are being built are published
  Sent* sent;
  Cq* send_cq;
  AnyFunction post_send;
  std::uint64_t signaled;

  std::uint32_t depth;
  std::uint32_t mask;
  std::uint32_t device;
  std::uint32_t pd;
  bool signals_all;
  bool is_datagram;
  bool was_refused;
  std::atomic<bool> is_untracked;  // the ring has overflowed, so its sends are no longer followed
  std::atomic<bool> in_error;
  std::atomic<bool> is_destroyed;
  std::atomic<std::uint64_t> key;
  BiasedLock polling;
  std::atomic<std::uint64_t> tail;
  std::uint64_t sends_completed;

  std::uint64_t sends_flushed, receives_completed, receives_flushed;
  std::atomic<Queue*> next;
  std::atomic<std::uint32_t> emitted;  // a bit for each Anomaly
  bool has_srq;
  bool is_building;  // between ibv_wr_start and its end
  bool indexed;
  std::uint64_t lost_at_reset;
  std::atomic<std::uint64_t> receives_posted;
  AnyFunction post_recv;
  Cq* receive_cq;
  const Handle* handle;
  Queue *newer, *older;
  std::array<AnyFunction, builder_slots> builders;

  Sent& at(std::uint64_t position) const { return sent[position & mask]; }
};

inline constinit Index<Queue> queues_by_number{};
// After a direct verb, keys and work requests can come from elsewhere.
inline constinit std::atomic<bool> has_unseen_work{};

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
void before_destroy(Handle& handle, std::uint32_t stack);
void after_destroy(Handle& handle);
void drop_detail(Resource resource, void* detail);
void emit_all_counts();

}  // namespace rdmasan::shim
