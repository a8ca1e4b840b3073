// The memory that is allocated inside a create call, until it is freed. The collector looks for blocks whose
// object is gone.
#pragma once

#include "in_place.h"
#include "kprobes.bpf.h"
#include "objects.bpf.h"

enum { PAGE_BYTES = 4096, STACK_BYTES = 16384, CREATION_SLOTS = 4096 };

struct creation creations[CREATION_SLOTS];
__u64 last_creation;

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1 << 18);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u64);
  __type(value, struct block);
} blocks SEC(".maps");

// Every kfree comes through here, and nearly all can be turned away without a look at the map.
enum { FILTER_BITS = 16 };
__u32 block_filter[1 << FILTER_BITS];

static __always_inline __u32* filter_of(__u64 address) {
  return &block_filter[(address * 0x9e3779b97f4a7c15) >> (64 - FILTER_BITS)];
}

static __always_inline struct creation* creation_slot(__u32 thread) {
  return &creations[thread % CREATION_SLOTS];
}

static __always_inline int open_creation(void* ctx) {
  const __u32 thread = bpf_get_current_pid_tgid();
  // An object's address could be another's by the time the collector looks.
  const __u64 serial = __sync_add_and_fetch(&last_creation, 1);
  *creation_slot(thread) = (struct creation){serial, place_on_stack(ctx), thread};
  return 0;
}

// The serial number of the call that has just made an object, or 0.
static __always_inline __u64 close_creation(void) {
  const __u32 thread = bpf_get_current_pid_tgid();
  struct creation* creation = creation_slot(thread);
  if (!checks_memory || creation->thread != thread) return 0;
  creation->thread = 0;
  return creation->serial;
}

// The core calls the driver between this and rdma_restrack_add. For an MR it has done so already.
ON_ENTRY(births_memory, rdma_restrack_new) {
  const __u32 type = argument(ctx, 1);
  const int calls_driver = type == RDMA_RESTRACK_PD || type == RDMA_RESTRACK_CQ || type == RDMA_RESTRACK_QP ||
                           type == RDMA_RESTRACK_SRQ;
  return calls_driver ? open_creation(ctx) : 0;
}
ON_ENTRY(births_memory, ib_alloc_mr) { return open_creation(ctx); }
ON_ENTRY(births_memory, ib_alloc_mr_integrity) { return open_creation(ctx); }
ON_ENTRY(births_memory_optional, _rdma_create_ah) { return open_creation(ctx); }

static __always_inline const struct creation* open_creation_of_thread(void) {
  const __u32 thread = bpf_get_current_pid_tgid();
  const struct creation* creation = creation_slot(thread);
  return thread && creation->thread == thread ? creation : 0;
}

static __always_inline int add_block(void* ctx, __u64 address, __u64 bytes, __u64 call_site, __u64 place) {
  const struct creation* creation = open_creation_of_thread();
  // An interrupt that lands on the thread runs on a stack of its own.
  if (!creation || address < PAGE_BYTES || place - creation->stack_pointer + STACK_BYTES > 2 * STACK_BYTES)
    return 0;
  const struct block block = {
      .creation = creation->serial, .stack = usual_stack(ctx, call_site, place), .bytes = bytes};
  if (bpf_map_update_elem(&blocks, &address, &block, BPF_ANY)) {
    __sync_fetch_and_add(&untracked_blocks, 1);
  } else {
    __sync_fetch_and_add(filter_of(address), 1);
  }
  return 0;
}

static __always_inline int remove_block(__u64 address) {
  __u32* count = filter_of(address);
  if (*count && bpf_map_delete_elem(&blocks, &address) == 0) __sync_fetch_and_add(count, -1);
  return 0;
}

SEC("raw_tp/kmalloc")
int births_memory_in_kmalloc(struct bpf_raw_tracepoint_args* ctx) {
  return open_creation_of_thread()
             ? add_block(ctx, ctx->args[1], ctx->args[2], ctx->args[0], place_on_stack(ctx))
             : 0;
}

SEC("raw_tp/kfree")
int memory_in_kfree(struct bpf_raw_tracepoint_args* ctx) { return remove_block(ctx->args[1]); }

// The collector picks the name that this kernel has for __vmalloc_node_range.
SEC("kprobe")
int vmalloc_entered(struct pt_regs* ctx) {
  if (open_creation_of_thread()) keep_for_return(ctx, PT_REGS_PARM1(ctx), 0, 0);
  return 0;
}

SEC("kretprobe")
int vmalloc_returned(struct pt_regs* ctx) {
  struct pending call;
  if (!open_creation_of_thread() || !take_from_entry(ctx, &call)) return 0;
  const __u64 bytes = (call.values[0] + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
  return add_block(ctx, PT_REGS_RC(ctx), bytes, current_stack(ctx), PT_REGS_SP(ctx));
}

ON_ENTRY(memory, vfree) { return remove_block(argument(ctx, 0)); }
ON_ENTRY(memory, vfree_atomic) { return remove_block(argument(ctx, 0)); }

// kfree_rcu's later bulk free fires no tracepoint. Older kernels pass the head's offset in place of the
// pointer.
ON_ENTRY(memory, kvfree_call_rcu) {
  const __u64 second = argument(ctx, 1);
  return remove_block(second < PAGE_BYTES ? argument(ctx, 0) - second : second);
}
