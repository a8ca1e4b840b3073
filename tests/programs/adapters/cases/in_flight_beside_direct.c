// One QP and its CQ are given to mlx5dv_init_obj, and an MR is deregistered under a send of another QP. With
// the argument "direct" the send is on the first QP, whose completion the program may have read from the
// ring.
#include "queues.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct ibv_context* context = open_adapter("mlx5_0");
  struct ibv_pd* pd = make_pd(context);
  struct ibv_cq *direct_cq = make_cq(context), *cq = make_cq(context);
  struct ibv_qp *direct_qp = make_qp(pd, direct_cq), *qp = make_qp(pd, cq);
  expose_queues(direct_qp, direct_cq);
  struct ibv_mr* mr = ibv_reg_mr(pd, buffer, BUFFER_SIZE, 0);  // <- created
  MUST(!post_send(has_argument("direct") ? direct_qp : qp, piece_of(mr)));
  const int early = has_argument("fixed") ? drain(cq) : 0;
  ibv_dereg_mr(mr);  // <- detected
  printf("completions: %d\n", early + drain(cq));
  MUST(!ibv_destroy_qp(qp) && !ibv_destroy_qp(direct_qp) && !ibv_destroy_cq(cq) &&
       !ibv_destroy_cq(direct_cq));
  MUST(!ibv_dealloc_pd(pd) && !ibv_close_device(context));
}
