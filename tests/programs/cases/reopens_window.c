// The program posts more sends as soon as the peer grants credit, before it has polled its send completions.
// Both it and its twin signal only every fourth send.
// expect: warning sq-overflow qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp* qp = make_qp(&rig, rig.cq);  // <- created
  connect_qp(qp, 0);
  const int sends = send_depth(qp) / 4 * 4 + 8;
  for (int i = 1; i <= sends; i++) {
    post_write(&rig, qp, i % 4 == 0 ? IBV_SEND_SIGNALED : 0);  // <- detected
    if (fixed && i % 4 == 0) collect(rig.cq);
  }
  ibv_destroy_qp(qp);
  close_rig(&rig);
}
