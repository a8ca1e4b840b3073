// Reading RDMA objects and devices into records.
#pragma once

#include "kernel_types.h"
#include "ring.bpf.h"

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, __u64);
  __type(value, __u8);
} devices_sent SEC(".maps");

// The address is worked out first, or our own structs in it would be looked for in the kernel too.
#define FIELD(type, address, ...)                  \
  ({                                               \
    struct type* holder = (struct type*)(address); \
    BPF_CORE_READ(holder, __VA_ARGS__);            \
  })
#define POINTER(type, address, ...) ((__u64)FIELD(type, address, __VA_ARGS__))
#define RES_OFFSET(type) __builtin_preserve_field_info(((struct type*)0)->res, BPF_FIELD_BYTE_OFFSET)

static __noinline int describe_device(__u64 address) {
  struct ib_device* device = (struct ib_device*)address;
  struct device_record* record = begin_record(RECORD_DEVICE, sizeof *record);
  if (!record) return 0;
  record->head.device = address;
  record->head.value = BPF_CORE_READ(device, index);
  BPF_CORE_READ_STR_INTO(&record->name, device, name);
  record->driver[0] = 0;
  struct module* driver = BPF_CORE_READ(device, ops.owner);
  if (bpf_core_field_exists(driver->name) && driver) BPF_CORE_READ_STR_INTO(&record->driver, driver, name);
  static const char format[] = "%pS";
  __u64 ops[DRIVER_OPS] = {POINTER(ib_device, address, ops.post_send),
                           POINTER(ib_device, address, ops.post_recv),
                           POINTER(ib_device, address, ops.poll_cq)};
#pragma unroll
  for (int i = 0; i < DRIVER_OPS; i++)
    bpf_snprintf(record->ops[i], FRAME_TEXT_SIZE, format, &ops[i], sizeof ops[i]);
  // At once, so that the driver has its probes before the first connection.
  bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
  const __u8 sent = 1;
  bpf_map_update_elem(&devices_sent, &address, &sent, BPF_ANY);
  return 0;
}

static __always_inline __u64 introduced(__u64 device) {
  if (device && !bpf_map_lookup_elem(&devices_sent, &device)) describe_device(device);
  return device;
}

static __always_inline __u64 device_of(enum object_kind kind, __u64 object) {
  switch (kind) {
    case KIND_CONTEXT: return POINTER(ib_ucontext, object, device);
    case KIND_PD: return POINTER(ib_pd, object, device);
    case KIND_CQ: return POINTER(ib_cq, object, device);
    case KIND_QP: return POINTER(ib_qp, object, device);
    case KIND_MR: return POINTER(ib_mr, object, device);
    case KIND_SRQ: return POINTER(ib_srq, object, device);
    case KIND_AH: return POINTER(ib_ah, object, device);
    case KIND_XRCD: return POINTER(ib_xrcd, object, device);
    case KIND_WQ: return POINTER(ib_wq, object, device);
    case KIND_CM_ID: return POINTER(rdma_cm_id, object, device);
    default: return 0;
  }
}

// Where an object keeps its restrack entry, or 0 for the kinds that have none.
static __always_inline __u64 restrack_offset(enum object_kind kind) {
  switch (kind) {
    case KIND_CONTEXT: return RES_OFFSET(ib_ucontext);
    case KIND_PD: return RES_OFFSET(ib_pd);
    case KIND_CQ: return RES_OFFSET(ib_cq);
    case KIND_QP: return RES_OFFSET(ib_qp);
    case KIND_MR: return RES_OFFSET(ib_mr);
    case KIND_SRQ: return RES_OFFSET(ib_srq);
    case KIND_CM_ID: return RES_OFFSET(rdma_id_private);
    default: return 0;
  }
}

static __always_inline enum object_kind kind_of_restrack(__u64 entry) {
  switch (FIELD(rdma_restrack_entry, entry, type)) {
    case RDMA_RESTRACK_PD: return KIND_PD;
    case RDMA_RESTRACK_CQ: return KIND_CQ;
    case RDMA_RESTRACK_QP: return KIND_QP;
    case RDMA_RESTRACK_CM_ID: return KIND_CM_ID;
    case RDMA_RESTRACK_MR: return KIND_MR;
    case RDMA_RESTRACK_CTX: return KIND_CONTEXT;
    case RDMA_RESTRACK_SRQ: return KIND_SRQ;
    default: return KIND_NONE;
  }
}

static __always_inline void refer(struct object_ref* ref, enum object_kind kind, __u64 object) {
  *ref = (struct object_ref){.address = object, .kind = kind};
  const __u64 offset = restrack_offset(kind);
  if (!object || !offset) return;
  struct rdma_restrack_entry* entry = (struct rdma_restrack_entry*)(object + offset);
  ref->number = BPF_CORE_READ(entry, id);
  ref->listed = BPF_CORE_READ(entry, valid) & ~BPF_CORE_READ_BITFIELD_PROBED(entry, no_track);
}

static __always_inline int send_about(enum record_type type, enum scope_kind scope, enum object_kind kind,
                                      __u64 object, __u64 stack, __s64 value) {
  const __u64 device = introduced(device_of(kind, object));
  struct record* record = begin_record(type, sizeof *record);
  if (!record) return 0;
  record->scope = scope;
  record->stack = stack;
  record->device = device;
  record->value = value;
  refer(&record->subject, kind, object);
  send_record(record);
  return 0;
}

static __always_inline void name_owner(struct created_record* record, enum object_kind kind, __u64 object) {
  const __u64 offset = restrack_offset(kind);
  if (!offset) return;
  const __u64 entry = object + offset;
  record->of_process = FIELD(rdma_restrack_entry, entry, user);
  if (record->of_process) {
    BPF_CORE_READ_STR_INTO(&record->owner, (struct rdma_restrack_entry*)entry, task, group_leader, comm);
  } else {
    // It points into the module, so it must be copied while that is there.
    bpf_probe_read_kernel_str(record->owner, NAME_SIZE, FIELD(rdma_restrack_entry, entry, kern_name));
  }
}

static __always_inline void name_parents(struct object_ref* parents, enum object_kind kind, __u64 object) {
  if (kind == KIND_QP) {
    refer(&parents[0], KIND_PD, POINTER(ib_qp, object, pd));
    refer(&parents[1], KIND_CQ, POINTER(ib_qp, object, send_cq));
    refer(&parents[2], KIND_CQ, POINTER(ib_qp, object, recv_cq));
    refer(&parents[3], KIND_SRQ, POINTER(ib_qp, object, srq));
  }
  if (kind == KIND_MR) refer(&parents[0], KIND_PD, POINTER(ib_mr, object, pd));
  if (kind == KIND_SRQ) refer(&parents[0], KIND_PD, POINTER(ib_srq, object, pd));
  if (kind == KIND_AH) refer(&parents[0], KIND_PD, POINTER(ib_ah, object, pd));
  if (kind == KIND_WQ) {
    refer(&parents[0], KIND_PD, POINTER(ib_wq, object, pd));
    refer(&parents[1], KIND_CQ, POINTER(ib_wq, object, cq));
  }
}

// `extra` is a cm_id's listener, or for the kinds without restrack their udata, which only processes pass.
static __always_inline int send_created(enum object_kind kind, __u64 object, __u64 stack, __u64 extra,
                                        __u64 creation) {
  const __u64 device = introduced(device_of(kind, object));
  struct created_record* record = begin_record(RECORD_CREATED, sizeof *record);
  if (!record) return 0;
  __builtin_memset(record->parents, 0, sizeof *record - sizeof record->head);
  record->head.stack = stack;
  record->creation = creation;
  record->head.device = device;
  refer(&record->head.subject, kind, object);
  // Netlink hides a driver's own QPs.
  if (kind == KIND_QP && FIELD(ib_qp, object, qp_type) >= IB_QPT_DRIVER) record->head.subject.listed = 0;
  bpf_get_current_comm(record->task, TASK_NAME_SIZE);
  name_owner(record, kind, object);
  name_parents(record->parents, kind, object);
  if (kind == KIND_CM_ID) {
    refer(&record->parents[0], KIND_CM_ID, extra);
  } else if (extra) {
    record->of_process = 1;
    bpf_get_current_comm(record->owner, TASK_NAME_SIZE);
  }
  send_record(record);
  return 0;
}
