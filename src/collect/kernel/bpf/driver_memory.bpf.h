// Follows each block of memory that is allocated inside a create call, until it is freed. The collector looks
// for blocks whose object is gone.
#pragma once

#include "kprobes.bpf.h"
#include "objects.bpf.h"

enum { CREATION_SLOTS = 4096, FILTER_BITS = 16 };

struct creations creations[CREATION_SLOTS];
__u64 last_creation;

MAP(blocks, HASH, __u64, struct block, 1 << 18, BPF_F_NO_PREALLOC);
MAP_READER(blocks)

// Counts the blocks by a hash of their address, so that nearly every kfree can skip the look-up in the map.
__u32 block_filter[1 << FILTER_BITS];

static __always_inline __u32* filter_of(__u64 address) {
  return &block_filter[(address * HASH_MULTIPLIER) >> (64 - FILTER_BITS)];
}

static __always_inline struct creations* creations_of(__u32 thread) {
  return &creations[thread % CREATION_SLOTS];
}

static __always_inline int open_creation(void* ctx, enum resource kind) {
  const __u32 thread = bpf_get_current_pid_tgid();
  struct creations* own = creations_of(thread);
  const __u64 stack_pointer = stack_pointer_of(ctx);
  __u32 depth = own->thread == thread ? own->depth : 0;
  // A call that is not further up the stack than this one has ended, although no probe saw that.
  if (depth >= MAX_NESTED_CREATIONS || own->calls[0].stack_pointer <= stack_pointer) depth = 0;
  // Blocks are tagged with a serial number, since an object's address may be reused before they are read.
  own->calls[depth % MAX_NESTED_CREATIONS] =
      (struct creation){__sync_add_and_fetch(&last_creation, 1), stack_pointer, kind};
  own->depth = depth + 1;
  own->thread = thread;
  return 0;
}

static __always_inline const struct creation* open_creation_of_thread(void) {
  const __u32 thread = bpf_get_current_pid_tgid();
  const struct creations* own = creations_of(thread);
  if (!thread || own->thread != thread || own->depth == 0) return 0;
  return &own->calls[(own->depth - 1) % MAX_NESTED_CREATIONS];
}

// Ends this thread's innermost create call if it is for that kind, and returns its serial number, or else 0.
static __always_inline __u64 close_creation(enum resource kind) {
  const struct creation* creation = all_checks ? open_creation_of_thread() : 0;
  if (!creation || creation->kind != kind) return 0;
  creations_of(bpf_get_current_pid_tgid())->depth--;
  return creation->serial;
}

// The core calls the driver between rdma_restrack_new and rdma_restrack_add. For an MR it calls the driver
// first, and an AH is not in restrack, so their create functions are probed instead.
FENTRY(rdma_restrack_new) {
  const enum resource kind = kind_of_type(argument(ctx, 1));
  const int calls_driver =
      kind == RESOURCE_pd || kind == RESOURCE_cq || kind == RESOURCE_qp || kind == RESOURCE_srq;
  return calls_driver ? open_creation(ctx, kind) : 0;
}
FENTRY(ib_alloc_mr) { return open_creation(ctx, RESOURCE_mr); }
FENTRY(ib_alloc_mr_integrity) { return open_creation(ctx, RESOURCE_mr); }
FENTRY(_rdma_create_ah) { return open_creation(ctx, RESOURCE_ah); }

// These end a create call that has failed, whose blocks then belong to no object.
FENTRY(rdma_restrack_put) {
  if (!FIELD(rdma_restrack_entry, argument(ctx, 0), valid))
    close_creation(kind_of_restrack(argument(ctx, 0)));
  return 0;
}
FEXIT(ib_alloc_mr) {
  if (is_error(result(ctx))) close_creation(RESOURCE_mr);
  return 0;
}

static __always_inline int add_block(void* ctx, __u64 address, __u64 bytes, __u64 call_site,
                                     __u64 stack_pointer) {
  const struct creation* creation = open_creation_of_thread();
  if (!creation || address < CPU_PAGE_BYTES) return 0;
  // Leave out an interrupt that lands on the thread. It runs on another stack, far from the thread's own.
  if (stack_pointer - creation->stack_pointer + CPU_KERNEL_STACK_BYTES > 2 * CPU_KERNEL_STACK_BYTES) return 0;
  const struct block block = {
      .creation = creation->serial, .stack = cached_stack(ctx, call_site, stack_pointer), .bytes = bytes};
  if (bpf_map_update_elem(&blocks, &address, &block, BPF_ANY)) {
    __sync_fetch_and_add(&counters.untracked_blocks, 1);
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

TRACEPOINT(kmalloc) {
  if (!open_creation_of_thread()) return 0;
  return add_block(ctx, ctx->args[1], ctx->args[2], ctx->args[0], stack_pointer_of(ctx));
}

TRACEPOINT(kfree) { return remove_block(ctx->args[1]); }

KPROBE(vmalloc) { return open_creation_of_thread() ? keep_for_return(ctx, PT_REGS_PARM1(ctx), 0, 0) : 0; }

KRETPROBE(vmalloc) {
  struct pending call;
  if (!open_creation_of_thread() || !take_from_entry(ctx, &call)) return 0;
  const __u64 bytes = (call.values[0] + CPU_PAGE_BYTES - 1) / CPU_PAGE_BYTES * CPU_PAGE_BYTES;
  return add_block(ctx, PT_REGS_RC(ctx), bytes, current_stack(ctx), PT_REGS_SP(ctx));
}

LONE_FENTRY(vfree) { return remove_block(argument(ctx, 0)); }
LONE_FENTRY(vfree_atomic) { return remove_block(argument(ctx, 0)); }

// kfree_rcu counts as the free, because the bulk free that follows it fires no tracepoint. Older kernels pass
// the offset of the rcu_head in place of the block's address.
LONE_FENTRY(kvfree_call_rcu) {
  const __u64 second = argument(ctx, 1);
  return remove_block(second < CPU_PAGE_BYTES ? argument(ctx, 0) - second : second);
}
