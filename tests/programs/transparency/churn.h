// What the UCX, libfabric and MPI programs share. Each round frees the last round's block and sends a new one
// from the same address, so a registration cache that missed the free sends the old pages.
#pragma once

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))

enum { ROUNDS = 5, BLOCK_SIZE = 1 << 20 };

static inline _Noreturn void give_up(const char* condition, const char* file, int line) {
  fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
  _Exit(99);
}

// By default glibc raises its mmap threshold at the first free, and then keeps such blocks in its heap.
static inline void unmap_blocks_on_free(void) { MUST(mallopt(M_MMAP_THRESHOLD, BLOCK_SIZE / 2)); }

static inline void* block_of(int round) {
  void* block = malloc(BLOCK_SIZE);
  MUST(block);
  printf("address: %p\n", block);
  return memset(block, round, BLOCK_SIZE);
}

// Prints each value that the block holds, so that one stale page among fresh ones shows too.
static inline void print_received(const unsigned char* block) {
  unsigned char seen[UINT8_MAX + 1] = {0};
  for (size_t i = 0; i < BLOCK_SIZE; i++) seen[block[i]] = 1;
  printf("received:");
  for (int value = 0; value <= UINT8_MAX; value++)
    if (seen[value]) printf(" %d", value);
  printf("\n");
}
