// Many QPs share a small CQ, and each posts before anyone polls.
// expect: warning cq-overrun cq
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_cq* cq = ibv_create_cq(rig.context, 4, NULL, NULL, 0);  // <- created
  struct ibv_qp* qps[12];
  for (int i = 0; i < 12; i++) connect_qp(qps[i] = make_qp(&rig, cq), 0);
  for (int i = 0; i < 12; i++) {
    MUST(!post_write(&rig, qps[i], IBV_SEND_SIGNALED));  // <- detected
    if (fixed) collect(cq);
  }
  for (int i = 0; i < 12; i++) ibv_destroy_qp(qps[i]);
  ibv_destroy_cq(cq);
  close_rig(&rig);
}
