// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Calls the RDMA core once from inside a kprobe, as an interrupt might. The kernel skips the kprobes on that
// call.
#include <linux/kprobes.h>
#include <linux/module.h>
#include <rdma/restrack.h>

// The core exports this, but declares it in a private header.
void rdma_restrack_new(struct rdma_restrack_entry* entry, enum rdma_restrack_type type);

static int call_the_core(struct kprobe* probe, struct pt_regs* registers) {
  static struct rdma_restrack_entry entries[2];  // a vendor's entry may be longer
  rdma_restrack_new(entries, RDMA_RESTRACK_COUNTER);
  return 0;
}

static noinline void probed(void) { barrier(); }

static int __init start(void) {
  static struct kprobe probe = {.addr = (void*)probed, .pre_handler = call_the_core};
  const int error = register_kprobe(&probe);
  if (error) return error;
  probed();
  unregister_kprobe(&probe);
  return 0;
}

module_init(start);
MODULE_LICENSE("Dual BSD/GPL");
