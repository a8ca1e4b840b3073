// No send is ever signaled. This program uses the ibv_wr_* and ibv_start_poll families of calls.
// expect: error sq-overflow qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_cq_ex* extended = ibv_create_cq_ex(rig.context, &(struct ibv_cq_init_attr_ex){.cqe = 64});
  struct ibv_cq* cq = ibv_cq_ex_to_cq(extended);
  struct ibv_qp_init_attr_ex attributes = {.send_cq = cq,
                                           .recv_cq = cq,
                                           .cap = qp_attributes(cq).cap,
                                           .qp_type = IBV_QPT_RC,
                                           .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                           .pd = rig.pd,
                                           .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
  struct ibv_qp_ex* qp = ibv_qp_to_qp_ex(ibv_create_qp_ex(rig.context, &attributes));  // <- created
  connect_qp(&qp->qp_base, 0);
  for (unsigned i = 1; i <= 2 * attributes.cap.max_send_wr; i++) {
    ibv_wr_start(qp);
    qp->wr_id = i;
    qp->wr_flags = fixed && i % 2 == 0 ? IBV_SEND_SIGNALED : 0;
    ibv_wr_rdma_write(qp, rig.mr->rkey, (uintptr_t)buffer + 64);
    ibv_wr_set_sge(qp, rig.mr->lkey, (uintptr_t)buffer, 32);
    ibv_wr_complete(qp);  // <- detected
    if (!qp->wr_flags) continue;
    while (ibv_start_poll(extended, &(struct ibv_poll_cq_attr){0})) usleep(200);
    ibv_end_poll(extended);
  }
  ibv_destroy_qp(&qp->qp_base);
  ibv_destroy_cq(cq);
  close_rig(&rig);
}
