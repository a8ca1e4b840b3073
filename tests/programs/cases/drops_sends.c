// QPs are destroyed before their send completions are polled, on a CQ that lives on. The twin leaves only
// receives posted, and later abandons a send together with its whole CQ.
// expect: warning undrained-qp qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  for (int i = 0; i < 3; i++) {
    struct ibv_qp* qp = make_qp(&rig, rig.cq);  // <- created
    connect_qp(qp, 0);
    post_receive(&rig, qp);
    MUST(!post_write(&rig, qp, IBV_SEND_SIGNALED));
    if (fixed && i < 2) collect(rig.cq);
    ibv_destroy_qp(qp);  // <- detected
  }
  close_rig(&rig);
}
