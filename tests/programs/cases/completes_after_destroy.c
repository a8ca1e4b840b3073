// A QP on an SRQ is destroyed without a drain, and the shared CQ then gives a completion for it.
// expect: warning undrained-qp qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp_init_attr attributes = qp_attributes(ibv_create_cq(rig.context, DEPTH, NULL, NULL, 0));
  attributes.srq =
      ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = DEPTH, .max_sge = 1}});
  struct ibv_qp* receiver = ibv_create_qp(rig.pd, &attributes);  // <- created
  struct ibv_qp* sender = make_qp(&rig, rig.cq);
  connect_qp(receiver, sender->qp_num);
  connect_qp(sender, receiver->qp_num);
  struct ibv_sge piece = piece_of(rig.mr);
  struct ibv_recv_wr receive = {.sg_list = &piece, .num_sge = 1}, *refused_receive;
  struct ibv_send_wr send = {.sg_list = &piece,
                             .num_sge = 1,
                             .opcode = IBV_WR_SEND,
                             .send_flags = IBV_SEND_SIGNALED},
                     *refused;
  for (int i = 0; i < 4; i++) MUST(!ibv_post_srq_recv(attributes.srq, &receive, &refused_receive));
  MUST(!ibv_post_send(sender, &send, &refused));
  collect(rig.cq);
  if (!fixed) ibv_destroy_qp(receiver);  // <- destroyed
  collect(attributes.recv_cq);           // <- detected
  if (fixed) ibv_destroy_qp(receiver);
  ibv_destroy_qp(sender);
  ibv_destroy_srq(attributes.srq);
  ibv_destroy_cq(attributes.recv_cq);
  close_rig(&rig);
}
