// Moving a QP to RESET drops a send with no completion, and the program polls for it in vain.
// expect: warning undrained-qp qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp* qp = make_qp(&rig, rig.cq);  // <- created
  connect_qp(qp, 0xfffff0);                   // nobody answers
  MUST(!post_write(&rig, qp, IBV_SEND_SIGNALED));
  if (fixed) {
    move_qp(qp, IBV_QPS_ERR);
    collect(rig.cq);
  }
  move_qp(qp, IBV_QPS_RESET);  // <- detected
  struct ibv_wc completion;
  MUST(ibv_poll_cq(rig.cq, 1, &completion) == 0);
  ibv_destroy_qp(qp);
  close_rig(&rig);
}
