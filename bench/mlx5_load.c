// mlx5_load post|build ROUNDS: posts and polls through the real mlx5 library, over the mock of the kernel,
// and prints the nanoseconds that one send and its completion took. The mock's own time is left out.
#include "clock.h"
#include "queues.h"

enum { QPS = 64, SENDS = 4, POLLED_AT_ONCE = 16 };

static struct ibv_qp* make_extended_qp(struct ibv_pd* pd, struct ibv_cq* cq) {
  struct ibv_qp_init_attr_ex attributes = {.send_cq = cq,
                                           .recv_cq = cq,
                                           .cap = {.max_send_wr = SENDS, .max_send_sge = 1},
                                           .qp_type = IBV_QPT_RC,
                                           .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                           .pd = pd,
                                           .send_ops_flags = IBV_QP_EX_WITH_SEND};
  return connect_to_self(ibv_create_qp_ex(pd->context, &attributes));
}

static void build_send(struct ibv_qp_ex* qp, struct ibv_sge piece) {
  ibv_wr_start(qp);
  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_send(qp);
  ibv_wr_set_sge(qp, piece.lkey, piece.addr, piece.length);
  MUST(!ibv_wr_complete(qp));
}

static void poll_extended(struct ibv_cq_ex* cq) {
  MUST(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}));
  for (int i = 1; i < POLLED_AT_ONCE; ++i) MUST(!ibv_next_poll(cq));
  ibv_end_poll(cq);
}

int main(int argc, char** argv) {
  MUST(argc == 3);
  const bool builds = strcmp(argv[1], "build") == 0;
  const long rounds = atol(argv[2]);
  struct ibv_context* context = open_adapter("mlx5_0");
  struct ibv_pd* pd = make_pd(context);
  struct ibv_cq_ex* extended_cq = ibv_create_cq_ex(
      context, &(struct ibv_cq_init_attr_ex){.cqe = 4096, .wc_flags = IBV_WC_EX_WITH_QP_NUM});
  MUST(extended_cq);
  struct ibv_cq* cq = ibv_cq_ex_to_cq(extended_cq);
  struct ibv_mr* mr = ibv_reg_mr(pd, buffer, BUFFER_SIZE, 0);
  const struct ibv_sge piece = piece_of(mr);
  struct ibv_qp_ex* qps[QPS];
  for (int i = 0; i < QPS; ++i) qps[i] = ibv_qp_to_qp_ex(make_extended_qp(pd, cq));

  double took = 0;
  struct ibv_wc completions[POLLED_AT_ONCE];
  for (long round = 0; round < rounds; ++round) {
    took -= now();
    for (int i = 0; i < QPS * SENDS; ++i)
      builds ? build_send(qps[i % QPS], piece) : MUST(!post_send(&qps[i % QPS]->qp_base, piece));
    took += now();
    run_adapters();
    took -= now();
    for (int i = 0; i < QPS * SENDS; i += POLLED_AT_ONCE)
      builds ? poll_extended(extended_cq)
             : MUST(ibv_poll_cq(cq, POLLED_AT_ONCE, completions) == POLLED_AT_ONCE);
    took += now();
  }
  for (int i = 0; i < QPS; ++i) MUST(!ibv_destroy_qp(&qps[i]->qp_base));
  MUST(!ibv_dereg_mr(mr) && !ibv_destroy_cq(cq) && !ibv_dealloc_pd(pd) && !ibv_close_device(context));
  printf("took %.2f\n", took / (double)(rounds * QPS * SENDS));
}
