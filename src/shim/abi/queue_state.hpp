#pragma once

#include "shim/runtime/biased_lock.hpp"

// What the shim keeps of each queue. It lies in the program's own memory, where rdmasan reads it from time to
// time. So a hang is seen while it lasts, and the program needs no clock and no thread for that.
namespace rdmasan::shim {

struct Handle;
struct Queue;
struct Region;

// A completion channel, with the thread that began to wait on it last.
struct Channel : Node<Channel> {
  int fd;
  std::atomic<std::uint32_t> waiter;  // 0 if that thread has returned
  std::atomic<std::uint32_t> stack;
};

struct Cq : Node<Cq> {
  std::atomic<Word> shortcut;  // see shortcuts.hpp
  AnyFunction poll;
  std::atomic<bool> has_lost_sends;  // the next use of this CQ must be reported
  std::atomic<bool> can_overrun;     // its send queues are deeper than it, so `uncollected` is kept
  std::atomic<bool> is_blind;        // its completions are polled directly, or do not name their QP
  std::atomic<bool> receives_can_overrun;
  bool ignores_overrun;
  bool gives_qp_num, gives_length;
  std::atomic<bool> overrun_emitted;
  // This plus a QP's number is its key in `number_shortcuts`. Devices number their QPs alike, so the lower
  // half differs between them too.
  std::uint64_t number_base;
  std::uint32_t device;
  std::uint32_t size;
  std::uint32_t attached;
  std::uint64_t attached_depth, attached_receive_depth;
  std::uint64_t id;
  Queue* only_queue;
  AnyFunction start_poll, next_poll;
  alignas(64) std::atomic<std::int64_t> uncollected;
  std::atomic<std::uint64_t> drains;  // rises whenever a poll leaves the CQ empty
  // A run is the completions between two drains. Only one as long as the CQ can have overrun it.
  std::atomic<std::uint64_t> run;
  std::atomic<std::uint32_t> inquiries;  // how often its QPs have been asked for their state
  // The CQ is not armed if it has had as many events as armings. Arming it twice gives one event, so the
  // converse does not hold.
  std::atomic<std::uint64_t> armings, events;
  // These describe the last arming.
  std::atomic<bool> wants_all;  // and not only solicited completions
  std::atomic<std::uint64_t> drains_at_arming;
  std::atomic<std::uint64_t> sends_at_arming;  // of its only QP; all ones if it had several
};

// A send that still holds a slot. On real hardware it does until its completion or a later one is polled.
struct Sent {
  std::uint64_t wr_id;
  std::array<const Handle*, 2> needs;  // the handles of its first MRs, or of its AH
  std::uint32_t length;
  std::uint16_t site;  // its place among the post sites
  std::uint8_t opcode;
  bool signaled : 1;
  bool counted : 1;  // in its CQ's `uncollected`
};

// A posted receive, with its first buffers.
struct Posted {
  static constexpr int max_buffers = 2;
  std::uint64_t wr_id;
  std::uint64_t time;  // a reading of `region_clock`
  std::array<const Region*, max_buffers> regions;
  std::array<std::uint64_t, max_buffers> addresses;
  std::array<std::uint32_t, max_buffers> lengths;
  std::uint32_t pending;  // on an unordered queue, how many receives with this wr_id are outstanding
};

// The peer's memory that a read, a write or an atomic names.
struct RemoteRange {
  std::uint32_t key;
  std::uint64_t address;
  std::uint64_t length;
};

// Returns 1 for an ibv_wr_opcode that takes one of the peer's receives: a send, or a write with immediate
// data.
constexpr unsigned receives_needed(unsigned opcode) {
  return opcode < 16 ? 0b10'0000'1110U >> opcode & 1 : 0;
}

// A place from which the program posts sends. Only its first post is unwound.
struct PostSite {
  std::atomic<Word> key;  // inverted after a dlclose, until the site has been unwound again
  std::atomic<std::uint32_t> stack;
};

inline constexpr std::size_t builder_slots = 21;  // from wr_atomic_cmp_swp to wr_atomic_write

// A QP is busy from a post on. It is resting, and then idle, once it has been found with no uncollected send.
enum class Activity : std::uint8_t { idle, resting, busy };

// A QP, or an SRQ, which uses only the fields for receives. Posters write `head` and pollers write `tail`.
// The fields that the fast paths touch come first, and those of posts, polls and receives lie together.
struct alignas(64) Queue {
  std::atomic<Word> shortcut;  // see shortcuts.hpp
  BiasedLock posting;
  std::uint64_t next_head;  // the head once the sends that are being built are published
  AnyFunction post_send;
  std::uint64_t signaled;
  std::uint64_t messages;  // the sends since the last reset that each need a receive at the peer
  std::uint32_t depth;
  bool signals_all;
  bool is_datagram;
  bool was_refused;
  std::atomic<Activity> activity;

  std::atomic<std::uint64_t> head;
  std::atomic<std::uint64_t> tail;
  Sent* sent;
  Cq* send_cq;
  std::uint64_t sends_completed;
  Cq* receive_cq;
  std::uint32_t mask;
  std::uint32_t pd;
  std::uint32_t device;
  bool is_unordered;  // its work may complete in any order
  bool has_srq;
  std::atomic<bool> is_untracked;  // its sends are no longer followed, as after an overflow of the ring
  bool is_building;                // between ibv_wr_start and its end

  std::atomic<std::uint64_t> number_shortcut;
  BiasedLock polling;
  RemoteRange remote;           // of the send that is being built, if its key may be stale
  std::uint16_t site;           // of the sends that are being appended
  std::atomic<bool> is_direct;  // the program may post to it without the verbs
  std::atomic<bool> in_error;
  std::atomic<bool> is_destroyed;
  bool indexed;

  std::atomic<std::uint64_t> receives_posted;
  std::uint64_t receives_completed, receives_flushed;
  std::uint64_t receives_dropped;  // by resets
  Posted* posted;
  std::uint32_t posted_mask, receive_depth;
  const Queue* srq;
  AnyFunction post_recv;

  std::array<AnyFunction, builder_slots> builders;
  std::atomic<std::uint64_t> key;
  std::atomic<Queue*> next;
  std::uint64_t sends_flushed;
  std::uint64_t lost_at_reset;
  std::uint64_t born_at;  // a reading of `region_clock`; older entries of `posted` are another queue's
  std::atomic<std::uint32_t> emitted;  // a bit for each Anomaly
  const Handle* handle;
  std::uint64_t id;
  Queue *newer, *older, *newer_busy, *older_busy;

  Sent& at(std::uint64_t position) const { return sent[position & mask]; }
};

}  // namespace rdmasan::shim
