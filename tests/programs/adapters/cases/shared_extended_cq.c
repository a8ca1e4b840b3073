// Two QPs share an extended CQ that was not asked for QP numbers. It is polled with ibv_poll_cq, which gives
// them anyway, as in UCX's verbs transports. An MR is deregistered under the second QP's send.
#include "queues.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct ibv_context* context = open_adapter("mlx5_0");
  struct ibv_pd* pd = make_pd(context);
  struct ibv_cq_init_attr_ex attributes = {.cqe = 16 * DEPTH};
  struct ibv_cq* cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &attributes));
  MUST(cq);
  struct ibv_qp *first = make_qp(pd, cq), *second = make_qp(pd, cq);
  struct ibv_mr* mr = ibv_reg_mr(pd, buffer, BUFFER_SIZE, 0);  // <- created
  MUST(!post_send(first, piece_of(mr)) && !post_send(second, piece_of(mr)) && drain(cq) == 2);
  MUST(!post_send(second, piece_of(mr)));
  const int early = has_argument("fixed") ? drain(cq) : 0;
  ibv_dereg_mr(mr);  // <- detected
  printf("completions: %d\n", early + drain(cq));
  MUST(!ibv_destroy_qp(first) && !ibv_destroy_qp(second) && !ibv_destroy_cq(cq));
  MUST(!ibv_dealloc_pd(pd) && !ibv_close_device(context));
}
