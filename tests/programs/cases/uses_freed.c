// An MR is used after its memory is freed. The twin's cache uses the MR again only once malloc has returned
// the same block.
// expect: error stale-mr mr
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  void* volatile block = malloc(777);
  struct ibv_mr* mr = ibv_reg_mr(rig.pd, block, 777, IBV_ACCESS_LOCAL_WRITE);  // <- created
  free(block);                                                                 // <- freed
  block = fixed ? malloc(777) : NULL;
  MUST(!fixed || block == mr->addr);
  write_once(&rig, piece_of(mr));  // <- detected
  free(block);
  ibv_dereg_mr(mr);
  close_rig(&rig);
}
