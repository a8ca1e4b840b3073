// More messages arrive than the receiver's CQ holds. The twin fills the CQ to the brim, and polls it in time.
// expect: warning cq-overrun cq
// data: lost
#include "rig.h"

static bool has_failed(struct ibv_qp* qp) {
  struct ibv_qp_attr now;
  struct ibv_qp_init_attr granted;
  MUST(!ibv_query_qp(qp, &now, IBV_QP_STATE, &granted));
  return now.qp_state == IBV_QPS_ERR;
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_cq* arrivals = ibv_create_cq(rig.context, 4, NULL, NULL, 0);  // <- created
  struct ibv_qp *sender = make_qp(&rig, rig.cq), *receiver = make_qp(&rig, arrivals);
  connect_qp(sender, receiver->qp_num);
  connect_qp(receiver, sender->qp_num);
  for (int i = 0; i < DEPTH; i++) post_receive(&rig, receiver);
  const int messages = arrivals->cqe + (fixed ? 0 : 1);
  for (int i = 0; i < messages; i++) post_message(&rig, sender);
  for (int i = 0; i < arrivals->cqe; i++) collect(rig.cq);
  while (!fixed && !has_failed(receiver)) usleep(200);
  struct ibv_wc completions[DEPTH];
  check_data(ibv_poll_cq(arrivals, DEPTH, completions) == messages);  // <- detected
  move_qp(sender, IBV_QPS_ERR);
  if (!fixed) collect(rig.cq);
  ibv_destroy_qp(sender);
  ibv_destroy_qp(receiver);
  ibv_destroy_cq(arrivals);
  close_rig(&rig);
}
