// An MR is deregistered under a posted receive, and a message comes for it. The twin deregisters it only
// under a second receive, which no message meets.
// expect: warning released-in-flight mr
// data: lost
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  static char inbox[64];
  struct rig rig = open_rig();
  struct ibv_cq* arrivals = ibv_create_cq(rig.context, DEPTH, NULL, NULL, 0);
  struct ibv_qp *sender = make_qp(&rig, rig.cq), *receiver = make_qp(&rig, arrivals);
  connect_qp(sender, receiver->qp_num);
  connect_qp(receiver, sender->qp_num);
  struct ibv_mr* mr = register_for_peers(&rig, inbox, sizeof inbox);  // <- created
  for (int i = 0; i < 2; i++) post_receive_into(receiver, mr, i);
  if (!fixed) ibv_dereg_mr(mr);  // <- destroyed
  buffer[0] = 'm';
  post_message(&rig, sender);
  collect(arrivals);  // <- detected
  check_data(inbox[0] == 'm');
  collect(rig.cq);
  if (fixed) ibv_dereg_mr(mr);
  ibv_destroy_qp(sender);
  ibv_destroy_qp(receiver);
  ibv_destroy_cq(arrivals);
  close_rig(&rig);
}
