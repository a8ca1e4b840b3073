// RDMA netlink prints an object's owner from a string inside the owner's module. If the module has leaked the
// object and gone, listing that object crashes the kernel. So before each listing, the collector has this
// program walk restrack and try to read every owner's name, which is safe from BPF.
#pragma once

#include "objects.bpf.h"

enum { XARRAY_SLOTS = 64, XARRAY_LEVELS = 8, MAX_STEPS = 1 << 23 };

__u32 dangling_check_wanted;
__u64 dangling_kinds;  // a bit for each enum resource

// The path from the xarray's root to the current node, since a BPF program cannot recurse.
struct {
  __u64 nodes[XARRAY_LEVELS];
  __u32 next_slots[XARRAY_LEVELS];
  __u32 depth;
} walk;

static __always_inline void visit(__u64 entry) {
  // An xarray tags its internal entries with the low bits 10. Those above 4096 point to nodes.
  const int is_internal = (entry & 3) == 2;
  if (is_internal && entry > 4096) {
    const __u32 level = walk.depth++ % XARRAY_LEVELS;
    walk.nodes[level] = entry - 2;
    walk.next_slots[level] = 0;
  } else if (entry && !is_internal) {
    const char* name = FIELD(rdma_restrack_entry, entry, kern_name);
    char first;
    if (name && bpf_probe_read_kernel(&first, 1, name)) dangling_kinds |= 1ULL << kind_of_restrack(entry);
  }
}

static long step(__u32 index __attribute__((unused)), void* context __attribute__((unused))) {
  if (walk.depth == 0) return 1;
  const __u32 level = (walk.depth - 1) % XARRAY_LEVELS;
  const __u64 slot = walk.next_slots[level]++;
  if (slot == XARRAY_SLOTS) {
    walk.depth--;
    return 0;
  }
  visit(read_word(walk.nodes[level] + bpf_core_field_offset(struct xa_node, slots) + slot * sizeof(void*)));
  return 0;
}

static long walk_kind(__u32 type, const __u64* roots) {
  walk.depth = 0;
  visit(POINTER(rdma_restrack_root, *roots + (__u64)type * bpf_core_type_size(struct rdma_restrack_root),
                xa.xa_head));
  bpf_loop(MAX_STEPS, step, 0, 0);
  return 0;
}

// The collector triggers this by asking netlink about a device. It also sends the device's record, so that
// the driver gets its probes before any of its objects is seen.
FEXIT(ib_device_get_by_index) {
  const __u64 device = result(ctx);
  if (!dangling_check_wanted || !device) return 0;
  __u64 roots = POINTER(ib_device, send_device_once(device), res);
  bpf_loop(RDMA_RESTRACK_SRQ + 1, walk_kind, &roots, 0);
  return 0;
}
