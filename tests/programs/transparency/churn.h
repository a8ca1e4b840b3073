// What the UCX, libfabric and MPI programs share. Each round gives up the last round's block and sends a new
// one from the same address, so a registration cache that missed that sends the old pages.
#pragma once

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))

// The first rounds' blocks are freed, which unmaps them. Each later way to lose pages gets two rounds.
enum { FIRST_FIXED = 6, FIRST_SEGMENT = 8, FIRST_IN_HEAP = 10, ROUNDS = 11, BLOCK_SIZE = 1 << 20 };

static inline _Noreturn void give_up(const char* condition, const char* file, int line) {
  fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
  _Exit(99);
}

// By default glibc raises its mmap threshold at the first free, and then keeps such blocks in its heap.
static inline void unmap_blocks_on_free(void) { MUST(mallopt(M_MMAP_THRESHOLD, BLOCK_SIZE / 2)); }

// The heap shrinks only if nothing lies above the freed block. So all that is free and large enough for a
// block is used up first, and holes are left for the libraries' smaller allocations.
static inline void prepare_heap(void) {
  enum { HOLES = 8 };
  MUST(mallopt(M_MMAP_MAX, 0));
  static void* volatile wall;
  for (const void* end = sbrk(0); end == sbrk(0);) wall = malloc(BLOCK_SIZE / 2);
  void* holes[HOLES];
  for (int i = 0; i < HOLES; i++) {
    holes[i] = malloc(BLOCK_SIZE / 2);
    wall = malloc(BLOCK_SIZE / 2);
  }
  MUST(wall);
  for (int i = 0; i < HOLES; i++) free(holes[i]);
}

static inline void* allocate_block(int round) {
  static void* mapped;
  if (round == FIRST_IN_HEAP) prepare_heap();
  if (round < FIRST_FIXED || round >= FIRST_IN_HEAP) return malloc(BLOCK_SIZE);
  if (round < FIRST_SEGMENT) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (mapped ? MAP_FIXED : 0);
    return mapped = mmap(mapped, BLOCK_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
  }
  const int segment = shmget(IPC_PRIVATE, BLOCK_SIZE, 0600);
  mapped = shmat(segment, round == FIRST_SEGMENT ? NULL : mapped, 0);
  shmctl(segment, IPC_RMID, NULL);
  return mapped;
}

static inline void* block_of(int round) {
  void* block = allocate_block(round);
  MUST(block && block != MAP_FAILED);
  printf("address: %p\n", block);
  return memset(block, round, BLOCK_SIZE);
}

static inline void release_block(void* block, int round) {
  if (round < FIRST_FIXED || round >= FIRST_IN_HEAP) {
    free(block);
  } else if (round >= FIRST_SEGMENT) {
    MUST(!shmdt(block));
  }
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
