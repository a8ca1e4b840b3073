// The table of the blocks of memory that are followed. A connection may allocate thousands, and a BPF hash
// map takes several times as long to add one. So a map gets only the blocks whose row of the table is full.
#pragma once

#include "programs.bpf.h"

enum { FILTER_BITS = 16 };

struct block_table block_table;
MAP(blocks, HASH, __u64, struct block, 1 << 18, BPF_F_NO_PREALLOC);
MAP_READER(blocks)

// Counts the blocks by a hash of their address, so that nearly every free can skip the search.
__u32 block_filter[1 << FILTER_BITS];

static __noinline int erase_block(__u64 address) {
  __u64* row = block_table.addresses[SLOT_OF(address, BLOCK_ROW_BITS)];
#pragma unroll
  for (int i = 0; i < BLOCKS_IN_ROW; i++) {
    if (row[i] == address) return __sync_val_compare_and_swap(&row[i], address, 0) == address;
  }
  if (!block_table.in_map || bpf_map_delete_elem(&blocks, &address)) return 0;
  __sync_fetch_and_add(&block_table.in_map, -1);
  return 1;
}

static __always_inline int remove_block(__u64 address) {
  __u32* count = &block_filter[SLOT_OF(address, FILTER_BITS)];
  if (*count && address > BLOCK_BEING_WRITTEN && erase_block(address)) __sync_fetch_and_add(count, -1);
  return 0;
}

// The collector reads the table meanwhile, so a block gets its address last.
static __noinline int store_block(__u64 address, const struct block* block) {
  const __u64 number = SLOT_OF(address, BLOCK_ROW_BITS);
  __u64* row = block_table.addresses[number];
#pragma unroll
  for (int i = 0; i < BLOCKS_IN_ROW; i++) {
    if (row[i] || __sync_val_compare_and_swap(&row[i], 0, BLOCK_BEING_WRITTEN)) continue;
    block_table.blocks[number][i] = *block;
    return __sync_lock_test_and_set(&row[i], address) == BLOCK_BEING_WRITTEN;
  }
  if (bpf_map_update_elem(&blocks, &address, block, BPF_ANY)) return 0;
  __sync_fetch_and_add(&block_table.in_map, 1);
  return 1;
}

static __always_inline void insert_block(__u64 address, const struct block* block) {
  if (store_block(address, block)) {
    __sync_fetch_and_add(&block_filter[SLOT_OF(address, FILTER_BITS)], 1);
  } else {
    __sync_fetch_and_add(&counters.untracked_blocks, 1);
  }
}
