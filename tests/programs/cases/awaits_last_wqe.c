// A QP on an SRQ is destroyed only on an event that this device never raises.
// expect: warning growth qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_srq_init_attr srq_attributes = {.attr = {.max_wr = DEPTH, .max_sge = 1}};
  struct ibv_qp_init_attr attributes = qp_attributes(rig.cq);
  attributes.srq = ibv_create_srq(rig.pd, &srq_attributes);
  while (keep_running()) {
    struct ibv_qp* qp = ibv_create_qp(rig.pd, &attributes);  // <- created
    MUST(qp);
    connect_qp(qp, 0);
    move_qp(qp, IBV_QPS_ERR);
    if (fixed) ibv_destroy_qp(qp);
  }
  if (!fixed) return 0;
  ibv_destroy_srq(attributes.srq);
  close_rig(&rig);
}
