// An MR is used after its memory is unmapped. The twin is a lazy cache: it deregisters late, and uses only
// what is still mapped.
// expect: error stale-mr mr
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  const size_t page = getpagesize();
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct ibv_mr* mr = ibv_reg_mr(rig.pd, pages, 2 * page, IBV_ACCESS_LOCAL_WRITE);  // <- created
  munmap(pages + (fixed ? page : 0), page);                                         // <- freed
  write_once(&rig, piece_of(mr));                                                   // <- detected
  munmap(pages + (fixed ? 0 : page), page);
  ibv_dereg_mr(mr);
  close_rig(&rig);
}
