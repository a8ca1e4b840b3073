// A forgotten MR keeps the PD busy.
// expect: error destroy-busy pd
// expect: error leak mr
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_mr* credits = ibv_reg_mr(rig.pd, buffer, 100, 0);  // <- holder_created
  if (fixed) ibv_dereg_mr(credits);
  close_rig(&rig);  // <- detected
}
