// A cached MR is used after malloc_trim has dropped the pages of its free block, in the middle of the heap.
// The twin does not trim.
// expect: error stale-mr mr
// data: lost
#include <malloc.h>

#include "rig.h"

enum { SIZE = 1 << 20 };

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  mallopt(M_MMAP_MAX, 0);
  struct rig rig = open_rig();
  char* volatile block = malloc(SIZE), * volatile wall = malloc(SIZE);
  struct ibv_mr* mr = register_for_peers(&rig, block, SIZE);  // <- created
  free(block);                                                // <- freed
  if (!fixed) malloc_trim(0);
  block = malloc(SIZE);
  MUST(block == mr->addr);
  const size_t in_last_page = (uintptr_t)(block + SIZE) % getpagesize();
  check_sent_data(&rig, mr, block, SIZE - in_last_page, 'n');  // <- detected
  ibv_dereg_mr(mr);
  free(block);
  free(wall);
  close_rig(&rig);
}
