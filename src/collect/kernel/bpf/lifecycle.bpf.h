// Probes on restrack, connections, pools, drains and devices. An fentry or fexit probe keeps its
// module from unloading, so these are only on ib_core, rdma_cm, ib_cm and the kernel proper.
#pragma once

#include "creations.bpf.h"
#include "rw_contexts.bpf.h"

// The MRs of a pool, often hundreds, all have the same stack, so only the first is unwound. The key is the
// thread that is filling a pool, and the value is that stack, or 0 before the first MR.
MAP(pool_stacks, HASH, __u32, __u64, 1024, 0);

FENTRY(ib_mr_pool_init) {
  const __u32 thread = bpf_get_current_pid_tgid();
  const __u64 unknown = 0;
  bpf_map_update_elem(&pool_stacks, &thread, &unknown, BPF_ANY);
  return send_entered(ctx, SCOPE_FILL_MR_POOL, RESOURCE_qp, 0);
}

FEXIT(ib_mr_pool_init) {
  const __u32 thread = bpf_get_current_pid_tgid();
  bpf_map_delete_elem(&pool_stacks, &thread);
  return send_returned(SCOPE_FILL_MR_POOL, 0, 0);
}

static __always_inline __u64 creation_stack(void* ctx, enum resource kind) {
  const __u32 thread = bpf_get_current_pid_tgid();
  __u64* of_pool = kind == RESOURCE_mr ? bpf_map_lookup_elem(&pool_stacks, &thread) : 0;
  if (!of_pool) return current_stack(ctx);
  if (!*of_pool) *of_pool = current_stack(ctx);
  return *of_pool;
}

// This is not inlined, because its variables and those of an unwind would not fit on BPF's stack together.
static __noinline int send_listed(__u64 entry, enum resource kind, __u64 stack) {
  const struct birth birth = {kind, stack, .creation = close_creation(kind)};
  return send_created(entry - layout_of(kind).restrack, birth);
}

// Each kind in restrack is added once its creation has succeeded, whether the kernel or a process made it.
FEXIT(rdma_restrack_add) {
  const enum resource kind = kind_of_restrack(argument(ctx, 0));
  return kind == RESOURCE_unknown ? 0 : send_listed(argument(ctx, 0), kind, creation_stack(ctx, kind));
}

static __always_inline int send_unlisted(__u64 entry) {
  const enum resource kind = kind_of_restrack(entry);
  // An MR leaves restrack before the driver is asked to destroy it, and the driver can still refuse.
  if (kind == RESOURCE_unknown || kind == RESOURCE_mr) return 0;
  const __u64 object = entry - layout_of(kind).restrack;
  if (all_checks && kind == RESOURCE_qp) close_queue(object);
  return send_about(RECORD_UNLISTED, 0, kind, object, 0, 0);
}

FENTRY(rdma_restrack_del) { return send_unlisted(argument(ctx, 0)); }
// Recent kernels call this function instead for PDs, QPs, SRQs and some CQs.
FENTRY(rdma_restrack_commit_del) { return send_unlisted(argument(ctx, 0)); }

// A drain that returns has seen its queue empty, whatever the counts say.
#define DRAINER(function, flag)                                             \
  FENTRY(function) {                                                        \
    begin_drain(argument(ctx, 0));                                          \
    return send_entered(ctx, SCOPE_DRAIN, RESOURCE_qp, current_stack(ctx)); \
  }                                                                         \
  FEXIT(function) {                                                         \
    mark_drained(argument(ctx, 0), flag);                                   \
    return send_returned(SCOPE_DRAIN, 0, 0);                                \
  }

DRAINER(ib_drain_sq, QUEUE_SENDS_DRAINED)
DRAINER(ib_drain_rq, QUEUE_RECEIVES_DRAINED)
// The compiler may have inlined the other two functions into this one.
DRAINER(ib_drain_qp, QUEUE_SENDS_DRAINED | QUEUE_RECEIVES_DRAINED)

static __always_inline int send_share(void* ctx, enum record_type type, __u64 cq) {
  return send_about(type, 0, RESOURCE_cq, cq, current_stack(ctx), (__u32)argument(ctx, 1));
}

FEXIT(ib_cq_pool_get) { return is_error(result(ctx)) ? 0 : send_share(ctx, RECORD_SHARE_TAKEN, result(ctx)); }
FENTRY(ib_cq_pool_put) { return send_share(ctx, RECORD_SHARE_RETURNED, argument(ctx, 0)); }

SCOPE(rdma_disconnect, SCOPE_DISCONNECT, RESOURCE_cm_id, 0)
SCOPE(rdma_create_qp, SCOPE_CREATE_QP, RESOURCE_cm_id, 0)

static __always_inline int send_cm_state(void* ctx, enum record_type type) {
  return send_about(type, 0, RESOURCE_cm_id, argument(ctx, 0), 0, 0);
}

FEXIT(rdma_listen) { return (int)result(ctx) ? 0 : send_cm_state(ctx, RECORD_LISTENING); }

FENTRY(cma_cm_event_handler) {
  switch (FIELD(rdma_cm_event, argument(ctx, 1), event)) {
    case RDMA_CM_EVENT_ESTABLISHED: return send_cm_state(ctx, RECORD_ESTABLISHED);
    case RDMA_CM_EVENT_CONNECT_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_REJECTED:
    case RDMA_CM_EVENT_DISCONNECTED:
    case RDMA_CM_EVENT_DEVICE_REMOVAL: return send_cm_state(ctx, RECORD_DISCONNECTED);
    default: return 0;
  }
}

static __always_inline int send_about_device(void* ctx, enum record_type type, enum scope_kind scope) {
  const __u64 device = send_device_once(argument(ctx, 0));
  const __u64 stack = current_stack(ctx);
  struct record* record = begin_record(type, sizeof *record);
  if (!record) return 0;
  record->scope = scope;
  record->device = device;
  record->stack = stack;
  send_record_now(record);
  return 0;
}

// The objects that a client creates inside this call rightly last as long as the device.
SCOPE(add_client_context, SCOPE_ADD_CLIENT, RESOURCE_unknown, 0)

FENTRY(disable_device) {
  send_about_device(ctx, RECORD_ENTERED, SCOPE_REMOVE_DEVICE);
  const __u64 device = argument(ctx, 0);
  __u8* state = bpf_map_lookup_elem(&devices_sent, &device);
  if (state) *state = DEVICE_BEING_REMOVED;
  return 0;
}
FEXIT(disable_device) { return send_returned(SCOPE_REMOVE_DEVICE, 0, 0); }

// This runs as the device is freed. Its unregistration would be too early to look for leaks, because hardware
// drivers free their own objects after it.
FENTRY(rdma_restrack_clean) {
  send_about_device(ctx, RECORD_DEVICE_FREED, 0);
  const __u64 device = argument(ctx, 0);
  bpf_map_delete_elem(&devices_sent, &device);
  bpf_map_delete_elem(&probed_devices, &device);
  return 0;
}

FEXIT(ib_register_device) { return send_device(argument(ctx, 0)); }
// A preexisting device is recognised by the name that netlink gave, so it must be sent before that changes.
FENTRY(ib_device_rename) {
  send_device_once(argument(ctx, 0));
  return 0;
}
FEXIT(ib_device_rename) { return send_device(argument(ctx, 0)); }
