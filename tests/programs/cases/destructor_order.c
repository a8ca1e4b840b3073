// The CQ is destroyed before its QP, and the refusal is ignored. The twin tries again.
// expect: error destroy-busy cq
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_cq* cq = ibv_create_cq(rig.context, DEPTH, NULL, NULL, 0);  // <- created
  struct ibv_qp* qp = make_qp(&rig, cq);                                 // <- holder_created
  MUST(ibv_destroy_cq(cq) == EBUSY);                                     // <- detected
  ibv_destroy_qp(qp);
  if (fixed) ibv_destroy_cq(cq);
  close_rig(&rig);
}
