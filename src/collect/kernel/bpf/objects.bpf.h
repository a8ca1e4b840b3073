// Reads RDMA objects and devices into records. kinds.bpf.h says where each kind of object keeps its fields.
#pragma once

#include "kernel_types.h"
#include "model/resource_table.h"
#include "modules.bpf.h"

#define RESOURCE_ENUMERATOR(id, ...) RESOURCE_##id,
enum resource { RDMASAN_RESOURCES(RESOURCE_ENUMERATOR) };

// The offsets of an object's fields.
struct layout {
  __u64 device;    // of its pointer to the ib_device
  __u64 restrack;  // of its rdma_restrack_entry, or 0 if it has none
  struct {
    enum resource kind;
    __u64 offset;  // of its pointer to an object that it depends on
  } parents[MAX_PARENTS];
};

// kinds.bpf.h defines these two.
static __always_inline struct layout layout_of(enum resource kind);
static __always_inline enum resource kind_of_type(enum rdma_restrack_type type);

static __always_inline enum resource kind_of_restrack(__u64 entry) {
  return kind_of_type(FIELD(rdma_restrack_entry, entry, type));
}

enum { DEVICE_REGISTERED = 1, DEVICE_BEING_REMOVED };
MAP(devices_sent, LRU_HASH, __u64, __u8, 1024, 0);

static __noinline int send_device(__u64 address) {
  struct ib_device* device = (struct ib_device*)address;
  struct device_record* record = begin_record(RECORD_DEVICE, sizeof *record);
  if (!record) return 0;
  record->head.device = address;
  record->head.value = BPF_CORE_READ(device, index);
  BPF_CORE_READ_STR_INTO(&record->name, device, name);
  record->completion_vectors = BPF_CORE_READ(device, num_comp_vectors);
  record->driver[0] = 0;
  struct module* driver = BPF_CORE_READ(device, ops.owner);
  if (bpf_core_field_exists(driver->name) && driver) {
    BPF_CORE_READ_STR_INTO(&record->driver, driver, name);
    is_driver[number_of((__u64)driver)] = 1;
  }
  static const char format[] = "%pS";
  __u64 ops[DRIVER_OPS] = {POINTER(ib_device, address, ops.post_send),
                           POINTER(ib_device, address, ops.post_recv),
                           POINTER(ib_device, address, ops.poll_cq)};
#pragma unroll
  for (int i = 0; i < DRIVER_OPS; i++)
    bpf_snprintf(record->ops[i], FRAME_TEXT_SIZE, format, &ops[i], sizeof ops[i]);
  // Wake the collector at once, so that it can probe the driver before the first connection.
  send_record_now(record);
  const __u8 sent = DEVICE_REGISTERED;
  bpf_map_update_elem(&devices_sent, &address, &sent, BPF_ANY);
  return 0;
}

// The collector must have a device's record before any record that refers to the device. Returns `device`.
static __always_inline __u64 send_device_once(__u64 device) {
  if (device && !bpf_map_lookup_elem(&devices_sent, &device)) send_device(device);
  return device;
}

static __always_inline __u64 device_of(enum resource kind, __u64 object) {
  return kind == RESOURCE_unknown ? 0 : read_word(object + layout_of(kind).device);
}

static __always_inline void fill_ref(struct object_ref* ref, enum resource kind, __u64 object) {
  *ref = (struct object_ref){.address = object, .kind = kind};
  const __u64 offset = layout_of(kind).restrack;
  if (!object || !offset) return;
  struct rdma_restrack_entry* entry = (struct rdma_restrack_entry*)(object + offset);
  ref->number = BPF_CORE_READ(entry, id);
  ref->listed = BPF_CORE_READ(entry, valid) & ~BPF_CORE_READ_BITFIELD_PROBED(entry, no_track);
}

static __always_inline int send_about(enum record_type type, enum scope_kind scope, enum resource kind,
                                      __u64 object, __u64 stack, __s64 value) {
  const __u64 device = send_device_once(device_of(kind, object));
  struct record* record = begin_record(type, sizeof *record);
  if (!record) return 0;
  record->scope = scope;
  record->stack = stack;
  record->device = device;
  record->value = value;
  fill_ref(&record->subject, kind, object);
  send_record(record);
  return 0;
}

// The QPs, MRs and AHs that were destroyed last. A use of one is worth an unwind, and the collector judges
// it.
MAP(dead_objects, LRU_HASH, __u64, __u8, 4096, 0);

static __always_inline void mark_dead(__u64 object) {
  const __u8 dead = 1;
  bpf_map_update_elem(&dead_objects, &object, &dead, BPF_ANY);
}

// Returns whether the object was marked as dead.
static __always_inline int unmark_dead(__u64 object) {
  return bpf_map_lookup_elem(&dead_objects, &object) && bpf_map_delete_elem(&dead_objects, &object) == 0;
}

// Records the entry of a call whose first argument is an object of the given kind.
static __always_inline int send_entered(void* ctx, enum scope_kind scope, enum resource kind, __u64 stack) {
  return send_about(RECORD_ENTERED, scope, kind, argument(ctx, 0), stack, 0);
}

static __always_inline int send_returned(enum scope_kind scope, __s64 value, __u64 stack) {
  return send_about(RECORD_RETURNED, scope, RESOURCE_unknown, 0, stack, value);
}

// The two programs that record the entry and the return of such a call.
#define SCOPE(function, scope, kind, stack)                            \
  FENTRY(function) { return send_entered(ctx, scope, kind, (stack)); } \
  FEXIT(function) { return send_returned(scope, 0, 0); }

static __always_inline void fill_owner(struct created_record* record, __u64 entry) {
  record->of_process = FIELD(rdma_restrack_entry, entry, user);
  if (record->of_process) {
    BPF_CORE_READ_STR_INTO(&record->owner, (struct rdma_restrack_entry*)entry, task, group_leader, comm);
  } else {
    // kern_name points into the owner's module, so it must be copied while that module is loaded.
    bpf_probe_read_kernel_str(record->owner, NAME_SIZE, FIELD(rdma_restrack_entry, entry, kern_name));
  }
}

// What is known of a new object but cannot be read from it. All but the first two fields may be 0.
struct birth {
  enum resource kind;
  __u64 stack;
  __u64 udata;     // for a kind without restrack: the create call's ib_udata, which only a process passes
  __u64 listener;  // for a cm_id: the listener that it came from
  __u64 creation;  // the result of close_creation(), if the driver's memory is followed
};

static __always_inline int send_created(__u64 object, struct birth birth) {
  const struct layout layout = layout_of(birth.kind);
  const __u64 device = send_device_once(device_of(birth.kind, object));
  unmark_dead(object);
  struct created_record* record = begin_record(RECORD_CREATED, sizeof *record);
  if (!record) return 0;
  __builtin_memset(record->parents, 0, sizeof *record - sizeof record->head);
  record->head.stack = birth.stack;
  record->creation = birth.creation;
  record->head.device = device;
  fill_ref(&record->head.subject, birth.kind, object);
  // Only older kernels list a driver's own QPs in netlink.
  if (birth.kind == RESOURCE_qp && FIELD(ib_qp, object, qp_type) >= IB_QPT_DRIVER)
    record->head.subject.listed = 0;
  bpf_get_current_comm(record->task, TASK_NAME_SIZE);
  if (layout.restrack) fill_owner(record, object + layout.restrack);
#pragma unroll
  for (int i = 0; i < MAX_PARENTS; i++) {
    if (layout.parents[i].kind == RESOURCE_unknown) continue;
    fill_ref(&record->parents[i], layout.parents[i].kind, read_word(object + layout.parents[i].offset));
  }
  if (birth.listener) fill_ref(&record->parents[0], RESOURCE_cm_id, birth.listener);
  if (birth.udata) {
    record->of_process = 1;
    bpf_get_current_comm(record->owner, TASK_NAME_SIZE);
  }
  send_record(record);
  return 0;
}
