// Probes on the births and deaths of objects, devices and modules. They are all in ib_core, rdma_cm and the
// kernel proper, because a probe of this kind keeps its module from unloading.
#pragma once

#include "driver_memory.bpf.h"
#include "rw_contexts.bpf.h"

static __always_inline int send_returned(enum scope_kind scope, __s64 value, __u64 stack) {
  struct record* record = begin_record(RECORD_RETURNED, sizeof *record);
  if (!record) return 0;
  record->scope = scope;
  record->value = value;
  record->stack = stack;
  send_record(record);
  return 0;
}

// A call about the object in its first argument.
#define SCOPE(prefix, function, scope, kind, stack)                  \
  ON_RETURN(prefix, function) { return send_returned(scope, 0, 0); } \
  ON_ENTRY(prefix, function) { return send_about(RECORD_ENTERED, scope, kind, argument(ctx, 0), (stack), 0); }

// The object is named on entry: by the return its address may belong to another.
#define DESTROYER(function, kind, stack)                                                  \
  ON_RETURN(needed, function) {                                                           \
    const int error = (int)result(ctx);                                                   \
    return send_returned(SCOPE_DESTROY, error, error ? current_stack(ctx) : 0);           \
  }                                                                                       \
  ON_ENTRY(needed, function) {                                                            \
    return send_about(RECORD_ENTERED, SCOPE_DESTROY, kind, argument(ctx, 0), (stack), 0); \
  }

DESTROYER(ib_dealloc_pd_user, KIND_PD, current_stack(ctx))
DESTROYER(ib_destroy_cq_user, KIND_CQ, current_stack(ctx))
DESTROYER(ib_destroy_qp_user, KIND_QP, current_stack(ctx))
DESTROYER(ib_destroy_srq_user, KIND_SRQ, current_stack(ctx))
DESTROYER(ib_dealloc_xrcd_user, KIND_XRCD, current_stack(ctx))
DESTROYER(ib_destroy_wq_user, KIND_WQ, current_stack(ctx))
// These go by the hundred, and their stacks say little about a connection.
DESTROYER(ib_dereg_mr_user, KIND_MR, 0)
DESTROYER(rdma_destroy_ah_user, KIND_AH, 0)

SCOPE(needed, ib_free_cq, SCOPE_FREE_CQ, KIND_CQ, current_stack(ctx))
SCOPE(optional, _destroy_id, SCOPE_DESTROY, KIND_CM_ID, current_stack(ctx))
SCOPE(needed, rdma_disconnect, SCOPE_DISCONNECT, KIND_CM_ID, 0)
SCOPE(needed, rdma_create_qp, SCOPE_CREATE_QP, KIND_CM_ID, 0)

SCOPE(optional, add_client_context, SCOPE_ADD_CLIENT, KIND_NONE, 0)

// The MRs of a pool, often hundreds, all have one stack, so only the first is unwound.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1024);
  __type(key, __u32);    // the thread that fills one
  __type(value, __u64);  // the stack, once it is known
} pool_stacks SEC(".maps");

ON_RETURN(needed, ib_mr_pool_init) {
  const __u32 thread = bpf_get_current_pid_tgid();
  bpf_map_delete_elem(&pool_stacks, &thread);
  return send_returned(SCOPE_FILL_MR_POOL, 0, 0);
}
ON_ENTRY(needed, ib_mr_pool_init) {
  const __u32 thread = bpf_get_current_pid_tgid();
  const __u64 unknown = 0;
  bpf_map_update_elem(&pool_stacks, &thread, &unknown, BPF_ANY);
  return send_about(RECORD_ENTERED, SCOPE_FILL_MR_POOL, KIND_QP, argument(ctx, 0), 0, 0);
}

static __always_inline __u64 birth_stack(void* ctx, enum object_kind kind) {
  const __u32 thread = bpf_get_current_pid_tgid();
  __u64* of_pool = kind == KIND_MR ? bpf_map_lookup_elem(&pool_stacks, &thread) : 0;
  if (!of_pool) return current_stack(ctx);
  if (!*of_pool) *of_pool = current_stack(ctx);
  return *of_pool;
}

// A drain that returns has seen its queue empty, whatever the counts say.
#define DRAINER(function, flag)                                                                       \
  ON_RETURN(needed, function) {                                                                       \
    mark_drained(argument(ctx, 0), flag);                                                             \
    return send_returned(SCOPE_DRAIN, 0, 0);                                                          \
  }                                                                                                   \
  ON_ENTRY(needed, function) {                                                                        \
    return send_about(RECORD_ENTERED, SCOPE_DRAIN, KIND_QP, argument(ctx, 0), current_stack(ctx), 0); \
  }

DRAINER(ib_drain_sq, QUEUE_SENDS_DRAINED)
DRAINER(ib_drain_rq, QUEUE_RECEIVES_DRAINED)
// It may have the other two inlined.
DRAINER(ib_drain_qp, QUEUE_SENDS_DRAINED | QUEUE_RECEIVES_DRAINED)

// Every kind in restrack passes here on success, whether the kernel or a process asked for it.
ON_RETURN(births, rdma_restrack_add) {
  const __u64 entry = argument(ctx, 0);
  const enum object_kind kind = kind_of_restrack(entry);
  if (kind == KIND_NONE) return 0;
  return send_created(kind, entry - restrack_offset(kind), birth_stack(ctx, kind), 0,
                      kind == KIND_CM_ID ? 0 : close_creation());
}

static __always_inline int send_unlisted(void* ctx) {
  const __u64 entry = argument(ctx, 0);
  const enum object_kind kind = kind_of_restrack(entry);
  // An MR is unlisted before its driver can refuse.
  if (kind == KIND_NONE || kind == KIND_MR) return 0;
  if (checks_data && kind == KIND_QP) close_queue(entry - restrack_offset(kind));
  return send_about(RECORD_UNLISTED, 0, kind, entry - restrack_offset(kind), 0, 0);
}

ON_ENTRY(needed, rdma_restrack_del) { return send_unlisted(ctx); }
// Recent kernels take this way for PDs, QPs, SRQs and some CQs.
ON_ENTRY(alternative, rdma_restrack_commit_del) { return send_unlisted(ctx); }

#define CREATOR(prefix, function, kind, extra)                                        \
  ON_RETURN(prefix, function) {                                                       \
    const __u64 object = result(ctx);                                                 \
    return is_error(object) ? 0                                                       \
                            : send_created(kind, object, current_stack(ctx), (extra), \
                                           (kind) == KIND_AH ? close_creation() : 0); \
  }

CREATOR(births_optional, _rdma_create_ah, KIND_AH, argument(ctx, 3))
CREATOR(births, ib_alloc_xrcd_user, KIND_XRCD, argument(ctx, 2))
CREATOR(births, ib_create_wq, KIND_WQ, 0)
CREATOR(births, __rdma_create_kernel_id, KIND_CM_ID, 0)
CREATOR(births, rdma_create_user_id, KIND_CM_ID, 0)

// Only a listener's children have their owner's name this early.
ON_RETURN(births_alternative, __rdma_create_id) {
  const __u64 object = result(ctx);
  const __u64 listener = argument(ctx, 5);
  return is_error(object) || !listener ? 0
                                       : send_created(KIND_CM_ID, object, current_stack(ctx), listener, 0);
}

ON_RETURN(births, ib_cq_pool_get) {
  const __u64 cq = result(ctx);
  return is_error(cq)
             ? 0
             : send_about(RECORD_SHARE_TAKEN, 0, KIND_CQ, cq, current_stack(ctx), (__u32)argument(ctx, 1));
}

ON_ENTRY(needed, ib_cq_pool_put) {
  return send_about(RECORD_SHARE_RETURNED, 0, KIND_CQ, argument(ctx, 0), current_stack(ctx),
                    (__u32)argument(ctx, 1));
}

ON_RETURN(needed, rdma_listen) {
  return (int)result(ctx) ? 0 : send_about(RECORD_LISTENING, 0, KIND_CM_ID, argument(ctx, 0), 0, 0);
}

ON_ENTRY(optional, cma_cm_event_handler) {
  switch (FIELD(rdma_cm_event, argument(ctx, 1), event)) {
    case RDMA_CM_EVENT_ESTABLISHED:
      return send_about(RECORD_ESTABLISHED, 0, KIND_CM_ID, argument(ctx, 0), 0, 0);
    case RDMA_CM_EVENT_CONNECT_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_REJECTED:
    case RDMA_CM_EVENT_DISCONNECTED:
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return send_about(RECORD_DISCONNECTED, 0, KIND_CM_ID, argument(ctx, 0), 0, 0);
    default: return 0;
  }
}

static __always_inline int send_about_device(void* ctx, enum record_type type, enum scope_kind scope) {
  const __u64 device = introduced(argument(ctx, 0));
  const __u64 stack = current_stack(ctx);
  struct record* record = begin_record(type, sizeof *record);
  if (!record) return 0;
  record->scope = scope;
  record->device = device;
  record->stack = stack;
  send_record(record);
  return 0;
}

ON_RETURN(optional, disable_device) { return send_returned(SCOPE_REMOVE_DEVICE, 0, 0); }
ON_ENTRY(optional, disable_device) { return send_about_device(ctx, RECORD_ENTERED, SCOPE_REMOVE_DEVICE); }

// Unregistering is too early to look for leaks: hardware drivers free their own objects after it.
ON_ENTRY(needed, rdma_restrack_clean) {
  send_about_device(ctx, RECORD_DEVICE_FREED, 0);
  const __u64 device = argument(ctx, 0);
  bpf_map_delete_elem(&devices_sent, &device);
  bpf_map_delete_elem(&probed_devices, &device);
  return 0;
}

ON_RETURN(needed, ib_register_device) { return describe_device(argument(ctx, 0)); }
// An older device is recognised by the name that netlink gave, so it must be introduced before that changes.
ON_ENTRY(needed, ib_device_rename) {
  introduced(argument(ctx, 0));
  return 0;
}
ON_RETURN(needed, ib_device_rename) { return describe_device(argument(ctx, 0)); }

static __always_inline int send_module(enum record_type type, __u64 module) {
  __sync_fetch_and_add(&module_epoch, 1);
  struct module_record* record = begin_record(type, sizeof *record);
  if (!record) return 0;
  BPF_CORE_READ_STR_INTO(&record->name, (struct module*)module, name);
  send_record(record);
  return 0;
}

SEC("raw_tp/module_load")
int modules_loaded(struct bpf_raw_tracepoint_args* ctx) {
  return send_module(RECORD_MODULE_LOADED, ctx->args[0]);
}

// After the module's exit function, and also after an init function that failed.
SEC("raw_tp/module_free")
int modules_freed(struct bpf_raw_tracepoint_args* ctx) {
  return send_module(RECORD_MODULE_FREED, ctx->args[0]);
}

ON_RETURN(unloads, __x64_sys_delete_module) { return send_returned(SCOPE_UNLOAD, 0, 0); }
ON_ENTRY(unloads, __x64_sys_delete_module) {
  const struct pt_regs* registers = (const struct pt_regs*)argument(ctx, 0);
  const char* name = 0;
  bpf_probe_read_kernel(&name, sizeof name, &registers->rdi);
  struct module_record* record = begin_record(RECORD_ENTERED, sizeof *record);
  if (!record) return 0;
  record->head.scope = SCOPE_UNLOAD;
  bpf_probe_read_user_str(record->name, NAME_SIZE, name);
  send_record(record);
  return 0;
}
