// An MR is deregistered under a send. The twin sends inline, which copies the data and needs no key.
// expect: warning released-in-flight mr
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp* qp = make_qp(&rig, rig.cq);
  connect_qp(qp, 0);
  struct ibv_mr* mr = ibv_reg_mr(rig.pd, buffer, 64, 0);  // <- created
  struct ibv_sge piece = piece_of(mr);
  if (fixed) piece.lkey = 0;
  struct ibv_send_wr request = write_request(&rig, &piece, IBV_SEND_SIGNALED | (fixed ? IBV_SEND_INLINE : 0)),
                     *refused;
  MUST(!ibv_post_send(qp, &request, &refused));
  ibv_dereg_mr(mr);  // <- detected
  collect(rig.cq);
  ibv_destroy_qp(qp);
  close_rig(&rig);
}
