// What the BPF programs count in maps, because it happens too often for the ring. The collector reads it
// there.
#pragma once

#include <linux/types.h>

enum queue_flag {
  QUEUE_COUNTED = 1 << 0,  // its driver's probes were there before it
  QUEUE_SIGNALS_ALL = 1 << 1,
  QUEUE_HAS_SRQ = 1 << 2,
  QUEUE_SELF_POLLED = 1 << 3,  // its owner polls the receive CQ, not the RDMA core
  QUEUE_SENDS_POLLED_DIRECTLY = 1 << 4,
  QUEUE_SENDS_DRAINED = 1 << 5,
  QUEUE_RECEIVES_DRAINED = 1 << 6,
};

struct work_counts {
  __u64 posted;
  __u64 completed;  // with any status but a flush
  __u64 flushed;
};

// By the QP's address.
struct queue {
  struct work_counts sends;
  struct work_counts receives;
  __u64 signaled;
  __u64 born;
  __u64 failed;  // when it was seen to enter the error state, or 0
  __u64 send_cq;
  __u64 receive_cq;
  __u64 receive_done;  // the callback of its first receive
  __u64 last_receive_id;
  __s64 rw_contexts;
  __u32 flags;
};

// A kmalloc or vmalloc block, by its address, that was allocated inside a create call.
struct block {
  __u64 creation;  // the serial number of that call
  __u64 stack;
  __u64 bytes;
};

// Only the probes use the rest, but the skeleton needs their sizes.

// What an entry probe leaves for its return probe.
struct pending {
  __u64 stack_pointer;
  __u64 values[3];
};

// A thread inside a create call. One that fails is never closed, and its blocks belong to no object.
struct creation {
  __u64 serial;
  __u64 stack_pointer;
  __u32 thread;
};
