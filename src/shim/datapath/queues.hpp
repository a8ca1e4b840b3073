#pragma once

#include <infiniband/verbs.h>

#include "shim/datapath/regions.hpp"
#include "shim/runtime/biased_lock.hpp"

// The state behind the checks of posts and polls. All of it is allocated when its object is made.
namespace rdmasan::shim {

struct Queue;

struct Completions {
  std::atomic<std::uint64_t> key;
  std::atomic<Completions*> next;
  AnyFunction poll;
  std::atomic<bool> has_lost_sends;  // so its next use is emitted
  std::atomic<bool> can_overrun;     // its send queues are deeper than it, so its sends are counted
  std::atomic<bool> is_anonymous;    // its completions do not say whose they are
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

// A send whose slot is still taken. On real hardware it is, until its own completion or a later one is
// polled.
struct Sent {
  std::uint64_t wr_id;
  std::array<const void*, 2> needs;  // the handles of its first MRs, or of its AH
  std::uint32_t length;
  std::uint8_t opcode;
  bool signaled;
  bool counted;  // in its CQ's `uncollected`
};

inline constexpr std::size_t builder_slots = 21;  // from wr_atomic_cmp_swp to wr_atomic_write

// A QP, or an SRQ, which has only the part for receives. Posters write `head` and pollers `tail`.
// What a usual post and poll touch comes first.
struct alignas(64) Queue {
  BiasedLock posting;
  std::atomic<std::uint64_t> head;
  std::uint64_t next_head;  // of the sends being built
  Sent* sent;
  Completions* send_cq;
  AnyFunction post_send;
  std::uint64_t signaled;

  std::uint32_t depth;
  std::uint32_t mask;
  std::uint32_t device;
  std::uint32_t pd;
  bool signals_all;
  bool is_datagram;
  bool was_refused;
  std::atomic<bool> is_blind;  // the ring has overflowed, so its sends are no longer followed
  std::atomic<bool> in_error;
  std::atomic<bool> is_dead;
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
  Completions* receive_cq;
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

// Null if anything is unusual, and then `check_handle` must have a look.
template <class Detail>
[[gnu::always_inline]] inline Detail* usual_detail(const void* object, Resource resource) {
  const Handle* handle = handles.search(word(object));
  return is_usable(handle) && handle->resource == resource ? detail_of<Detail>(handle) : nullptr;
}

// The control path calls these to update the data path. All do nothing under --checks lifecycle.
void after_birth(Handle& handle, const Invocation& call, Word address);
void after_use(const Invocation& call);
void before_death(Handle& handle, std::uint32_t stack);
void after_death(Handle& handle);
void drop_detail(Resource resource, void* detail);
void emit_all_counts();

void lock_queues_for_fork();
void unlock_queues_after_fork();

}  // namespace rdmasan::shim
