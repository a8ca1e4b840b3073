// One QP and its CQ are given to mlx5dv_init_obj, and another QP of the same PD gets more sends than it
// holds.
#include "queues.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct ibv_context* context = open_adapter("mlx5_0");
  struct ibv_pd* pd = make_pd(context);
  struct ibv_cq *direct_cq = make_cq(context), *cq = make_cq(context);
  struct ibv_qp* direct_qp = make_qp(pd, direct_cq);
  struct ibv_qp* qp = make_qp(pd, cq);  // <- created
  expose_queues(direct_qp, direct_cq);
  struct ibv_mr* mr = ibv_reg_mr(pd, buffer, BUFFER_SIZE, 0);
  int completions = 0;
  for (int i = 0; i < 8 * DEPTH; i++) {
    if (post_send(qp, piece_of(mr))) break;  // <- detected
    if (has_argument("fixed")) completions += drain(cq);
  }
  printf("completions: %d\n", completions + drain(cq));
  MUST(!ibv_destroy_qp(qp) && !ibv_destroy_qp(direct_qp) && !ibv_destroy_cq(cq) &&
       !ibv_destroy_cq(direct_cq));
  MUST(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd) && !ibv_close_device(context));
}
