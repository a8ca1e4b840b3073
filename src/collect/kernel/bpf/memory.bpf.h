// Follows each block of memory that is allocated inside a create call, or by an RDMA module, until it is
// freed. The collector looks for blocks whose object or module is gone.
#pragma once

#include "blocks.bpf.h"
#include "creations.bpf.h"
#include "kprobes.bpf.h"

enum { FREES_BITS = 15 };

const volatile __u64 page_bytes;  // the loader sets it

static __always_inline int is_followed(__u64 call_site) {
  return module_at(call_site) >= FIRST_RDMA_MODULE || open_creation_of_thread();
}

static __always_inline __u64 creation_at(__u64 stack_pointer) {
  const struct creation* creation = open_creation_of_thread();
  // Leave out an interrupt that lands on the thread. It runs on another stack, far from the thread's own.
  return creation && stack_pointer - creation->stack_pointer + CPU_KERNEL_STACK_BYTES <=
                         2 * CPU_KERNEL_STACK_BYTES
             ? creation->serial
             : 0;
}

static __always_inline int add_block(void* ctx, __u64 address, __u64 bytes, __u64 call_site,
                                     __u64 stack_pointer) {
  struct block block = {.creation = creation_at(stack_pointer), .bytes = bytes};
  if (module_at(call_site) >= FIRST_RDMA_MODULE) block.module = module_at(call_site);
  if (address < CPU_PAGE_BYTES || !(block.creation || block.module)) return 0;
  block.stack = cached_stack(ctx, call_site, stack_pointer);
  block.allocated_ns = bpf_ktime_get_ns();
  insert_block(address, &block);
  return 0;
}

// If the address is that of a followed block, the block was freed although no probe saw it.
TRACEPOINT(kmalloc) {
  remove_block(ctx->args[1]);
  return is_followed(ctx->args[0])
             ? add_block(ctx, ctx->args[1], ctx->args[2], ctx->args[0], stack_pointer_of(ctx))
             : 0;
}

// Inside a create call too, only the modules' own objects are followed. The rest are inodes, sockets and
// such.
TRACEPOINT(kmem_cache_alloc) {
  if (module_at(ctx->args[0]) < FIRST_RDMA_MODULE) return 0;
  remove_block(ctx->args[1]);
  // Before Linux 6.0, the third argument is the size and not the cache.
  const __u64 third = ctx->args[2];
  const __u64 bytes = third == (__u32)third ? third : FIELD(kmem_cache, third, object_size);
  return add_block(ctx, ctx->args[1], bytes, ctx->args[0], stack_pointer_of(ctx));
}

// Before Linux 6.15, kvmalloc gives the tracepoint its own address in place of its caller's.
LONE_KERNEL_FEXIT(kvmalloc) {
  const __u64 call_site = traced_return_address(ctx);
  if (module_at(call_site) < FIRST_RDMA_MODULE) return 0;
  remove_block(traced_result(ctx));
  return add_block(ctx, traced_result(ctx), traced_argument(ctx, 0), call_site, stack_pointer_of(ctx));
}

KPROBE(vmalloc) {
  const __u64 call_site = read_word(CPU_NINTH_ARGUMENT_AT(PT_REGS_SP(ctx)));
  return is_followed(call_site) ? keep_for_return(ctx, PT_REGS_PARM1(ctx), call_site, 0) : 0;
}

KRETPROBE(vmalloc) {
  struct pending call;
  remove_block(PT_REGS_RC(ctx));
  if (!take_if_kept(ctx, &call)) return 0;
  const __u64 bytes = (call.values[0] + page_bytes - 1) & ~(page_bytes - 1);
  return add_block(ctx, PT_REGS_RC(ctx), bytes, call.values[1], PT_REGS_SP(ctx));
}

// The kernel skips a program for as long as another call of it is interrupted or preempted on the CPU, which
// can be for hundreds of frees. So these programs have spares too, of a cheaper sort than those of
// calls.bpf.h. Each of them removes the block, and the marks only serve to count the frees that the first
// program missed.
__u64 marked_frees[1 << FREES_BITS];

enum turn { FIRST, MIDDLE, LAST };

static __always_inline int see_free(void* ctx, __u64 address, enum turn turn) {
  __u64* mark = &marked_frees[SLOT_OF(stack_pointer_of(ctx), FREES_BITS)];
  if (turn != FIRST && *mark != ~address) __sync_fetch_and_add(&counters.rescued_frees, 1);
  *mark = turn == LAST ? 0 : ~address;
  return remove_block(address);
}

#define FREE_IN_TURN(hook, program, address, turn) \
  SEC(hook) int program(struct bpf_raw_tracepoint_args* ctx) { return see_free(ctx, address, turn); }
#define FREE(hook, program, address)          \
  FREE_IN_TURN(hook, program, address, FIRST) \
  FREE_IN_TURN(hook, spare_##program, address, LAST)
#define FREE_TRACEPOINT(name)                 \
  FREE("raw_tp", raw_tp_##name, ctx->args[1]) \
  FREE_IN_TURN("raw_tp", middle_raw_tp_##name, ctx->args[1], MIDDLE)
#define FREE_FENTRY(name, address) FREE("fentry", fentry_##name, address)

FREE_TRACEPOINT(kfree)
FREE_TRACEPOINT(kmem_cache_free)

static long remove_from_array(__u64 index, const __u64* array) {
  return remove_block(read_word(*array + index * sizeof(void*)));
}

// Returns an address that is no block's.
static __always_inline __u64 remove_all(void* ctx) {
  __u64 array = traced_argument(ctx, 2);
  bpf_loop(traced_argument(ctx, 1), remove_from_array, &array, 0);
  return 0;
}

// kfree_rcu counts as the free, because the bulk free that follows it fires no tracepoint. Older kernels pass
// the offset of the rcu_head in place of the block's address.
static __always_inline __u64 block_of_rcu_call(void* ctx) {
  const __u64 second = traced_argument(ctx, 1);
  return second < CPU_PAGE_BYTES ? traced_argument(ctx, 0) - second : second;
}

FREE_FENTRY(kmem_cache_free_bulk, remove_all(ctx))
FREE_FENTRY(vfree, traced_argument(ctx, 0))
FREE_FENTRY(vfree_atomic, traced_argument(ctx, 0))
FREE_FENTRY(kvfree_call_rcu, block_of_rcu_call(ctx))

// Copies kernel memory, so that the collector can look for pointers to the blocks. Returns whether it could.
__u64 memory_read[READ_BYTES / sizeof(__u64)];

QUERY(memory) {
  const __u64 size = ctx->args[1];
  return size <= READ_BYTES && bpf_probe_read_kernel(memory_read, size, (void*)ctx->args[0]) == 0;
}
