// Each connect retry destroys its QP, and keeps its MR.
// expect: warning growth mr
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  while (keep_running()) {
    struct ibv_qp* qp = make_qp(&rig, rig.cq);
    struct ibv_mr* mr = ibv_reg_mr(rig.pd, buffer, sizeof buffer, IBV_ACCESS_LOCAL_WRITE);  // <- created
    connect_qp(qp, 0);
    post_receive(&rig, qp);
    ibv_destroy_qp(qp);
    if (fixed) ibv_dereg_mr(mr);
  }
  if (fixed) close_rig(&rig);
}
