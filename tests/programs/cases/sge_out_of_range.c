// An SGE ends one byte past its MR. The failed completion is decoded too.
// expect: error bad-sge mr
// expect: note failed-completion qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_mr* mr = ibv_reg_mr(rig.pd, buffer, 100, 0);  // <- created
  struct ibv_sge piece = {.addr = (uintptr_t)buffer + (fixed ? 60 : 61), .length = 40, .lkey = mr->lkey};
  write_once(&rig, piece);  // <- detected
  ibv_dereg_mr(mr);
  close_rig(&rig);
}
