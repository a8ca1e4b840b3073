// Two SRD sends complete in reverse order. After the first completion the program deregisters the MR of the
// first send, which is the one that it has not seen complete. The twin goes by the completion's wr_id.
#include <infiniband/efadv.h>

#include "queues.h"

static struct ibv_qp* make_srd_qp(struct ibv_pd* pd, struct ibv_cq* cq) {
  struct ibv_qp_init_attr attributes = {
      .send_cq = cq,
      .recv_cq = cq,
      .qp_type = IBV_QPT_DRIVER,
      .cap = {.max_send_wr = DEPTH, .max_recv_wr = DEPTH, .max_send_sge = 1, .max_recv_sge = 1}};
  struct ibv_qp* qp = efadv_create_driver_qp(pd, &attributes, EFADV_QP_DRIVER_TYPE_SRD);
  MUST(qp);
  struct ibv_qp_attr to = {0};
  for (to.qp_state = IBV_QPS_INIT; to.qp_state <= IBV_QPS_RTS; to.qp_state++)
    MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE));
  return qp;
}

static void post_datagram(struct ibv_qp* qp, struct ibv_ah* ah, struct ibv_sge piece, uint64_t id) {
  struct ibv_send_wr request = {.wr_id = id,
                                .sg_list = &piece,
                                .num_sge = 1,
                                .opcode = IBV_WR_SEND,
                                .send_flags = IBV_SEND_SIGNALED,
                                .wr.ud = {.ah = ah, .remote_qpn = qp->qp_num}};
  struct ibv_send_wr* refused;
  MUST(!ibv_post_send(qp, &request, &refused));
}

static uint64_t next_completed(struct ibv_cq* cq) {
  struct ibv_wc completion;
  MUST(ibv_poll_cq(cq, 1, &completion) == 1 && completion.status == IBV_WC_SUCCESS);
  printf("completed: %d\n", (int)completion.wr_id);
  return completion.wr_id;
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct ibv_context* context = open_adapter("efa_0");
  struct ibv_pd* pd = make_pd(context);
  struct ibv_cq* cq = make_cq(context);
  struct ibv_qp* qp = make_srd_qp(pd, cq);
  struct ibv_ah_attr route = {.is_global = 1, .port_num = 1};
  struct ibv_ah* ah = ibv_create_ah(pd, &route);
  MUST(ah);
  struct ibv_mr* mrs[2];
  mrs[0] = ibv_reg_mr(pd, buffer, BUFFER_SIZE, 0);  // <- created
  mrs[1] = ibv_reg_mr(pd, buffer, BUFFER_SIZE, 0);
  for (int i = 0; i < 2; i++) post_datagram(qp, ah, piece_of(mrs[i]), i);
  run_adapters();
  MUST(next_completed(cq) == 1);
  const int done = has_argument("fixed") ? 1 : 0;
  ibv_dereg_mr(mrs[done]);  // <- detected
  MUST(next_completed(cq) == 0);
  MUST(!ibv_dereg_mr(mrs[1 - done]) && !ibv_destroy_qp(qp) && !ibv_destroy_ah(ah) && !ibv_destroy_cq(cq));
  MUST(!ibv_dealloc_pd(pd) && !ibv_close_device(context));
}
