// A QP is leaked each time that connecting fails.
// expect: warning growth qp
#include "rig.h"

static void try_to_connect(const struct rig* rig) {
  struct ibv_qp* qp = make_qp(rig, rig->cq);  // <- created
  struct ibv_qp_attr too_soon = {.qp_state = IBV_QPS_RTS};
  MUST(ibv_modify_qp(qp, &too_soon, IBV_QP_STATE) != 0);
  if (fixed) ibv_destroy_qp(qp);
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  while (keep_running()) try_to_connect(&rig);
  if (fixed) close_rig(&rig);
}
