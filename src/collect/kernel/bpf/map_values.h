// What the BPF programs count in maps and variables, because it happens too often for the ring buffer. The
// collector reads these values in place. Times are the kernel's monotonic nanoseconds.
#pragma once

#include <linux/types.h>

struct counters {
  __u64 dropped_records;   // the ring buffer was full
  __u64 full_maps;         // there was no room for a QP or an rw context
  __u64 untracked_blocks;  // there was no room for a block of memory
  __u64 rescued_calls;     // a program was skipped, and its spare did the work
  __u64 rescued_frees;     // the same for the programs that see a free
  __u64 kprobe_runs;       // of the programs with KPROBE_IS_COUNTED
  // When the kernel may last have skipped a kprobe. It is UINT64_MAX on a kernel where skips cannot be
  // detected, which makes all counts inexact.
  __u64 last_missed_kprobe_ns;
};

// The cookie of a kprobe that stands in for fentry or fexit has these flags, below a hash of its function.
enum kprobe_flag { KPROBE_AT_RETURN = 1 << 0, KPROBE_IS_COUNTED = 1 << 1 };
enum { KPROBE_FLAG_BITS = 2 };

enum queue_flag {
  QUEUE_COUNTED = 1 << 0,  // the driver had its probes before the QP was created
  QUEUE_SIGNALS_ALL = 1 << 1,
  QUEUE_HAS_SRQ = 1 << 2,
  QUEUE_SELF_POLLED = 1 << 3,  // the QP's owner polls the receive CQ, not the RDMA core
  QUEUE_SENDS_POLLED_DIRECTLY = 1 << 4,
  QUEUE_SENDS_DRAINED = 1 << 5,
  QUEUE_RECEIVES_DRAINED = 1 << 6,
  QUEUE_OF_MAD_LAYER = 1 << 7,
  QUEUE_DRAIN_FAILED = 1 << 8,  // a call has failed since the last drain began
  QUEUE_SENDS_SELF_POLLED = 1 << 9,
  QUEUE_RECEIVE_CQ_SHARED = 1 << 10,  // it is a pool CQ
};

struct work_counts {
  __u64 posted;
  __u64 completed;  // with any status but a flush
  __u64 flushed;
};

// The work requests of one QP. The key is the QP's address.
struct queue {
  struct work_counts sends;
  struct work_counts receives;
  __u64 signaled;
  __u64 created_ns;
  __u64 failed_ns;  // when the QP was seen to enter the error state, or 0
  __u64 send_cq;
  __u64 receive_cq;
  __u64 receive_done;  // the completion callback of the QP's first receive
  __u64 last_receive_id;
  __u64 awaited_send;  // the wr_id of the last signaled send until its completion is polled, and then 0
  __s64 rw_contexts;
  __u32 flags;
};

// A block of memory that was allocated inside a create call, or by an RDMA module. The key is its address.
struct block {
  __u64 creation;  // the serial number of that call, or 0
  __u64 module;    // the number of that module, or 0
  __u64 stack;
  __u64 bytes;
  __u64 allocated_ns;
};

// A block is in the row that its address hashes to, or else in the map `blocks`. A free place has the address
// 0.
enum { BLOCK_ROW_BITS = 13, BLOCKS_IN_ROW = 8, BLOCK_BEING_WRITTEN = 1 };
struct block_table {
  __u64 addresses[1 << BLOCK_ROW_BITS][BLOCKS_IN_ROW];
  struct block blocks[1 << BLOCK_ROW_BITS][BLOCKS_IN_ROW];
  __u64 in_map;
};

#define HASH_MULTIPLIER 0x9e3779b97f4a7c15  // 2^64 divided by the golden ratio
#define SLOT_OF(address, bits) (((address)*HASH_MULTIPLIER) >> (64 - (bits)))

// The polls of the CQs that the RDMA core polls. A few CQs may share a slot, which can only add a miss.
enum { POLLS_BITS = 12 };
struct polls {
  __u64 counted_cq;  // set when the kretprobe has counted a poll, until the core's tracepoint has seen it too
  __u64 last_miss_ns;  // when the tracepoint last saw a poll that was not counted
};

enum { READ_BYTES = 16384 };  // how much kernel memory the collector can copy at once

// Only the probes use the remaining structs, but the generated skeleton needs their sizes.

// The seal is the stack XOR its key, so an entry that two CPUs write at once matches no key.
struct recent_stack {
  __u64 stack;
  __u64 seal;
};

// The arguments that a kprobe saves for its kretprobe.
struct pending {
  __u64 stack_pointer;
  __u64 values[3];
};

// The create calls that a thread is in, outermost first. A driver may create objects of its own inside such a
// call.
enum { MAX_NESTED_CREATIONS = 4 };
struct creations {
  struct creation {
    __u64 serial;
    __u64 stack_pointer;
    __u32 kind;
  } calls[MAX_NESTED_CREATIONS];
  __u32 depth;
  __u32 thread;
};
