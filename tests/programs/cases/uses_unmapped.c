// An MR is used after its memory is unmapped. The twin is a lazy cache: it deregisters late, and uses only
// what is still mapped.
// expect: error stale-mr mr
#include <sys/mman.h>

#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  char* pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct ibv_mr* mr = ibv_reg_mr(rig.pd, pages, 8192, IBV_ACCESS_LOCAL_WRITE);  // <- created
  munmap(pages + (fixed ? 4096 : 0), 4096);                                     // <- freed
  write_once(&rig, piece_of(mr));                                               // <- detected
  munmap(pages + (fixed ? 0 : 4096), 4096);
  ibv_dereg_mr(mr);
  close_rig(&rig);
}
