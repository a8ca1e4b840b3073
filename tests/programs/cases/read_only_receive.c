// A receive is posted into an MR that the device may not write.
// expect: error bad-sge mr
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp* qp = make_qp(&rig, rig.cq);
  connect_qp(qp, 0);
  struct ibv_mr* mr = ibv_reg_mr(rig.pd, buffer, 100, fixed ? IBV_ACCESS_LOCAL_WRITE : 0);  // <- created
  struct ibv_sge piece = piece_of(mr);
  struct ibv_recv_wr request = {.sg_list = &piece, .num_sge = 1}, *refused;
  ibv_post_recv(qp, &request, &refused);  // <- detected
  ibv_dereg_mr(mr);
  ibv_destroy_qp(qp);
  close_rig(&rig);
}
