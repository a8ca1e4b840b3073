// Knows which create call each thread is in, so that the driver's memory can be matched with its object.
#pragma once

#include "objects.bpf.h"

enum { CREATION_SLOTS = 4096 };

struct creations creations[CREATION_SLOTS];
__u64 last_creation;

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
