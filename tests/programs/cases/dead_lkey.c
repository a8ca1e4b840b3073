// A cached SGE outlives its MR.
// expect: error bad-sge mr
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_mr* mr = ibv_reg_mr(rig.pd, buffer, 100, 0);  // <- created
  const struct ibv_sge piece = piece_of(mr);
  if (!fixed) ibv_dereg_mr(mr);  // <- destroyed
  write_once(&rig, piece);       // <- detected
  if (fixed) ibv_dereg_mr(mr);
  close_rig(&rig);
}
