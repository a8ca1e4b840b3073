// Leaks objects that are made by inline verbs, which call through the context's function tables.
// expect: error leak cq
// expect: error leak mw
// expect: error leak qp
// expect: error leak pd
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_cq* cq =
      ibv_cq_ex_to_cq(ibv_create_cq_ex(rig.context, &(struct ibv_cq_init_attr_ex){.cqe = DEPTH}));
  struct ibv_mw* window = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1);
  struct ibv_qp_init_attr_ex attributes = {.send_cq = cq,
                                           .recv_cq = cq,
                                           .cap = qp_attributes(cq).cap,
                                           .qp_type = IBV_QPT_RC,
                                           .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                           .pd = rig.pd,
                                           .send_ops_flags = IBV_QP_EX_WITH_SEND};
  struct ibv_qp* qp = ibv_create_qp_ex(rig.context, &attributes);
  MUST(cq && window && qp);
  if (fixed) MUST(!ibv_destroy_qp(qp) && !ibv_dealloc_mw(window) && !ibv_destroy_cq(cq));
  ibv_dereg_mr(rig.mr);
  ibv_destroy_cq(rig.cq);
  if (fixed) ibv_dealloc_pd(rig.pd);
  ibv_close_device(rig.context);  // <- detected
}
