#include "queues.h"

#include <infiniband/mlx5dv.h>

char buffer[BUFFER_SIZE];

struct ibv_context* open_adapter(const char* name) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  struct ibv_context* context = ibv_open_device(device_named(devices, name));
  MUST(context);
  ibv_free_device_list(devices);
  return context;
}

struct ibv_pd* make_pd(struct ibv_context* context) {
  struct ibv_pd* pd = ibv_alloc_pd(context);
  MUST(pd);
  return pd;
}

struct ibv_cq* make_cq(struct ibv_context* context) {
  struct ibv_cq* cq = ibv_create_cq(context, 16 * DEPTH, NULL, NULL, 0);
  MUST(cq);
  return cq;
}

struct ibv_qp* make_qp(struct ibv_pd* pd, struct ibv_cq* cq) {
  struct ibv_qp_init_attr attributes = {
      .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .cap = {.max_send_wr = DEPTH, .max_send_sge = 1}};
  return connect_to_self(ibv_create_qp(pd, &attributes));
}

struct ibv_qp* connect_to_self(struct ibv_qp* qp) {
  MUST(qp);
  // The mock asks for none of the other attributes that a real transition needs.
  struct ibv_qp_attr to = {.dest_qp_num = qp->qp_num};
  for (to.qp_state = IBV_QPS_INIT; to.qp_state <= IBV_QPS_RTS; to.qp_state++)
    MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | (to.qp_state == IBV_QPS_RTR ? IBV_QP_DEST_QPN : 0)));
  return qp;
}

struct ibv_sge piece_of(const struct ibv_mr* mr) {
  MUST(mr);
  return (struct ibv_sge){.addr = (uintptr_t)mr->addr, .length = 64, .lkey = mr->lkey};
}

int post_send(struct ibv_qp* qp, struct ibv_sge piece) {
  struct ibv_send_wr request = {
      .sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  struct ibv_send_wr* refused;
  return ibv_post_send(qp, &request, &refused);
}

int drain(struct ibv_cq* cq) {
  run_adapters();
  int count = 0;
  for (struct ibv_wc completion; ibv_poll_cq(cq, 1, &completion) == 1; count++)
    MUST(completion.status == IBV_WC_SUCCESS);
  return count;
}

void send_once(struct ibv_pd* pd, struct ibv_sge piece) {
  struct ibv_cq* cq = make_cq(pd->context);
  struct ibv_qp* qp = make_qp(pd, cq);
  MUST(!post_send(qp, piece));
  printf("completions: %d\n", drain(cq));
  MUST(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq));
}

void expose_pd(struct ibv_pd* pd) {
  struct mlx5dv_pd direct = {0};
  struct mlx5dv_obj objects = {.pd = {pd, &direct}};
  MUST(!mlx5dv_init_obj(&objects, MLX5DV_OBJ_PD));
}

void expose_queues(struct ibv_qp* qp, struct ibv_cq* cq) {
  struct mlx5dv_qp direct_qp = {0};
  struct mlx5dv_cq direct_cq = {0};
  struct mlx5dv_obj objects = {.qp = {qp, &direct_qp}, .cq = {cq, &direct_cq}};
  MUST(!mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ));
}
