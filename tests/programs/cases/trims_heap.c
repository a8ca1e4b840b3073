// A cached MR, rounded out to pages, is used after the heap has shrunk and grown again. The heap shrinks at
// the free of a block that was never registered. The twin forbids trimming, as such caches once did.
// expect: error stale-mr mr
// data: lost
#include <malloc.h>

#include "rig.h"

enum { SIZE = 1 << 20 };

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  mallopt(M_MMAP_MAX, 0);
  if (fixed) mallopt(M_TRIM_THRESHOLD, -1);
  struct rig rig = open_rig();
  // Small blocks that the libraries allocate later must find room below the large ones.
  void* volatile room = malloc(SIZE / 2), * volatile wall = malloc(SIZE / 2);
  char* volatile block = malloc(SIZE), * volatile last = malloc(SIZE);
  free(room);
  const uintptr_t page = getpagesize(), offset = (uintptr_t)block % page;
  struct ibv_mr* mr = register_for_peers(&rig, block - offset, SIZE + 2 * page);  // <- created
  const uintptr_t address = (uintptr_t)block;
  free(block);
  free(last);
  block = malloc(SIZE);
  MUST((uintptr_t)block == address);
  check_sent_data(&rig, mr, block, SIZE, 'n');  // <- detected
  ibv_dereg_mr(mr);
  free(block);
  free(wall);
  close_rig(&rig);
}
