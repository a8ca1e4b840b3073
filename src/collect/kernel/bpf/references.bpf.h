// Follows the references that modules take on devices and on GID table entries. Software drivers take them
// for each packet, so these programs have no spares, and ignore drivers. Not every put can be seen either,
// because the core drops references that were handed to it. So the collector also asks for the true counts.
#pragma once

#include "registrations.bpf.h"

// Marks the objects on which a module has ever taken a reference, by a hash of their address. A put of any
// other object is no module's.
enum { REFERENCED_BITS = 12 };
__u8 was_referenced[1 << REFERENCED_BITS];

static __always_inline int send_reference(void* ctx, enum record_type type, enum resource kind,
                                          __u64 object) {
  __u8* mark = &was_referenced[SLOT_OF(object, REFERENCED_BITS)];
  if (is_error(object) || (type == RECORD_REFERENCE_PUT && !*mark)) return 0;
  const __u16 module = module_at(return_address(ctx));
  // A put that seems to come from the kernel proper is the tail call of a work item or an exit function.
  if (module == NO_MODULE ? type != RECORD_REFERENCE_PUT : module == CORE_MODULE || is_driver[module])
    return 0;
  const struct object_ref subject = {.address = object, .kind = kind};
  if (type == RECORD_REFERENCE_PUT) return send_about_module(type, subject, 0, module, 0);
  *mark = 1;
  const __u64 stack = current_stack(ctx);
  return send_about_module(
      type, subject, kind == RESOURCE_gid ? POINTER(ib_gid_attr, object, device) : object, module, stack);
}

#define TAKER(function, kind, object) \
  LONE_FEXIT(function) { return send_reference(ctx, RECORD_REFERENCE_TAKEN, kind, object); }
#define PUTTER(function, kind) \
  LONE_FEXIT(function) { return send_reference(ctx, RECORD_REFERENCE_PUT, kind, argument(ctx, 0)); }

TAKER(ib_device_get_by_netdev, RESOURCE_device, result(ctx))
TAKER(ib_device_get_by_name, RESOURCE_device, result(ctx))
PUTTER(ib_device_put, RESOURCE_device)
TAKER(rdma_get_gid_attr, RESOURCE_gid, result(ctx))
TAKER(rdma_find_gid, RESOURCE_gid, result(ctx))
TAKER(rdma_find_gid_by_port, RESOURCE_gid, result(ctx))
TAKER(rdma_hold_gid_attr, RESOURCE_gid, argument(ctx, 0))
PUTTER(rdma_put_gid_attr, RESOURCE_gid)

static __always_inline int read_count(__u64 address) {
  int count = 0;
  bpf_probe_read_kernel(&count, sizeof count, (void*)address);
  return count;
}

// Returns how many references there are beside the core's own. The arguments are a device twice, or the
// attribute of a GID table entry and its device.
QUERY(references) {
  const __u64 object = ctx->args[0], device = ctx->args[1];
  if (object == device) {
    // The core drops its reference during the removal, so the count must be read before the state.
    const int count = read_count(device + bpf_core_field_offset(struct ib_device, refcount));
    const __u8* state = bpf_map_lookup_elem(&devices_sent, &device);
    return state && *state == DEVICE_REGISTERED ? count - 1 : count;
  }
  if (POINTER(ib_gid_attr, object, device) != device) return 0;  // the entry has been freed
  const __u64 entry = object - bpf_core_field_offset(struct ib_gid_table_entry, attr);
  const int count = read_count(entry + bpf_core_field_offset(struct ib_gid_table_entry, kref));
  const enum gid_table_entry_state state = FIELD(ib_gid_table_entry, entry, state);
  return state == GID_TABLE_ENTRY_VALID ? count - 1 : state == GID_TABLE_ENTRY_PENDING_DEL ? count : 0;
}
