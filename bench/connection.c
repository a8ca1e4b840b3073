#include "connection.h"

#include <infiniband/verbs.h>
#include <stdlib.h>

#undef ibv_reg_mr

static void connect_to_self(struct ibv_qp* qp) {
  struct ibv_qp_attr to = {
      .qp_state = IBV_QPS_INIT,
      .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
      .port_num = 1,
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = qp->qp_num,
      .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.sgid_index = 1, .hop_limit = 1}}};
  if (ibv_query_gid(qp->context, 1, 1, &to.ah_attr.grh.dgid) != 0) abort();
  const int masks[] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN, IBV_QP_SQ_PSN};
  for (int step = 0; step < 3; ++step, ++to.qp_state) {
    if (ibv_modify_qp(qp, &to, IBV_QP_STATE | masks[step]) != 0) abort();
  }
}

void connect_once(void) {
  static char memory[64];
  struct ibv_device** devices = ibv_get_device_list(NULL);
  struct ibv_context* context = devices && *devices ? ibv_open_device(*devices) : NULL;
  if (!context) abort();
  ibv_free_device_list(devices);
  struct ibv_pd* pd = ibv_alloc_pd(context);
  struct ibv_cq* cq = ibv_create_cq(context, 4, NULL, NULL, 0);
  struct ibv_mr* mr = ibv_reg_mr(pd, memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  struct ibv_qp_init_attr attributes = {
      .send_cq = cq, .recv_cq = cq, .cap = {.max_send_wr = 1, .max_send_sge = 1}, .qp_type = IBV_QPT_UC};
  struct ibv_qp* qp = ibv_create_qp(pd, &attributes);
  if (!mr || !qp) abort();
  connect_to_self(qp);

  struct ibv_sge piece = {(uintptr_t)memory, sizeof memory, mr->lkey};
  struct ibv_send_wr request = {.sg_list = &piece,
                                .num_sge = 1,
                                .opcode = IBV_WR_RDMA_WRITE,
                                .send_flags = IBV_SEND_SIGNALED,
                                .wr.rdma = {piece.addr, mr->rkey}},
                     *refused;
  struct ibv_wc completion;
  if (ibv_post_send(qp, &request, &refused) != 0) abort();
  while (ibv_poll_cq(cq, 1, &completion) == 0) continue;
  if (completion.status != IBV_WC_SUCCESS || ibv_destroy_qp(qp) || ibv_dereg_mr(mr) || ibv_destroy_cq(cq) ||
      ibv_dealloc_pd(pd) || ibv_close_device(context))
    abort();
}
