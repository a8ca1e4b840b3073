// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// A module that knows nothing of RDMA, and takes over a block of memory from one that does.
#include <linux/module.h>
#include <linux/slab.h>

static void* kept;

void keep_block(void* block);
void keep_block(void* block) {
  kfree(kept);
  kept = block;
}
EXPORT_SYMBOL_GPL(keep_block);

static void __exit keeper_exit(void) { kfree(kept); }

module_exit(keeper_exit);
MODULE_DESCRIPTION("Another owner of memory, for rdmasan's tests");
MODULE_LICENSE("Dual BSD/GPL");
