// An AH is destroyed before its send has completed.
// expect: warning released-in-flight ah
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp_init_attr attributes = qp_attributes(rig.cq);
  attributes.qp_type = IBV_QPT_UD;
  struct ibv_qp* qp = ibv_create_qp(rig.pd, &attributes);
  struct ibv_qp_attr to = {.qp_state = IBV_QPS_INIT, .port_num = 1};
  MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
  move_qp(qp, IBV_QPS_RTR);
  to.qp_state = IBV_QPS_RTS;
  MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_SQ_PSN));
  struct ibv_ah_attr route = own_route();
  struct ibv_ah* ah = ibv_create_ah(rig.pd, &route);  // <- created
  struct ibv_sge piece = piece_of(rig.mr);
  struct ibv_send_wr send = {.sg_list = &piece,
                             .num_sge = 1,
                             .opcode = IBV_WR_SEND,
                             .send_flags = IBV_SEND_SIGNALED,
                             .wr.ud = {.ah = ah, .remote_qpn = qp->qp_num}},
                     *refused;
  MUST(!ibv_post_send(qp, &send, &refused));
  if (!fixed) ibv_destroy_ah(ah);  // <- detected
  collect(rig.cq);
  if (fixed) ibv_destroy_ah(ah);
  ibv_destroy_qp(qp);
  close_rig(&rig);
}
