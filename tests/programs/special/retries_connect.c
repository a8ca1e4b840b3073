// Connects in three steps, and starts again if one fails. The third step's error path forgets the MR.
#include "rig.h"

static bool try_to_connect(const struct rig* rig) {
  struct ibv_cq* cq = ibv_create_cq(rig->context, DEPTH, NULL, NULL, 0);
  if (!cq) return false;
  struct ibv_mr* mr = ibv_reg_mr(rig->pd, buffer, 64, 0);  // <- created
  if (!mr) {
    ibv_destroy_cq(cq);
    return false;
  }
  struct ibv_qp_init_attr attributes = qp_attributes(cq);
  struct ibv_qp* qp = ibv_create_qp(rig->pd, &attributes);  // <- injected
  if (qp) ibv_destroy_qp(qp);
  if (qp || fixed) ibv_dereg_mr(mr);
  ibv_destroy_cq(cq);
  return qp != NULL;
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  while (!try_to_connect(&rig)) continue;
  ibv_dereg_mr(rig.mr);
  ibv_destroy_cq(rig.cq);
}
