// The send queue is sized for the writes, and one more send is refused. The twin polls and tries again.
// expect: warning sq-overflow qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp *qp = make_qp(&rig, rig.cq), *peer = make_qp(&rig, rig.cq);  // <- created
  connect_qp(qp, peer->qp_num);
  connect_qp(peer, qp->qp_num);
  // Nothing gets past this send until the peer posts a receive.
  struct ibv_send_wr held = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED}, *refused;
  MUST(!ibv_post_send(qp, &held, &refused));
  int posted = 1;
  while (post_write(&rig, qp, IBV_SEND_SIGNALED) == 0) posted++;  // <- detected
  if (fixed) {
    post_receive(&rig, peer);
    for (int i = 0; i <= posted; i++) collect(rig.cq);
    MUST(!post_write(&rig, qp, IBV_SEND_SIGNALED));
    collect(rig.cq);
  }
  ibv_destroy_qp(qp);
  ibv_destroy_qp(peer);
  close_rig(&rig);
}
