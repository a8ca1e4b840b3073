// The calls of libfabric's EFA provider (prov/efa/src), for one endpoint that sends to itself. With the
// argument "direct" it writes its own WQEs and reads its own CQEs, as libfabric does where rdma-core lets it.
#include <infiniband/efadv.h>
#include <unistd.h>

#include "common.h"
#include "efa_layout.h"

enum { DEPTH = 64, BATCH = 8, BATCHES = 75, PACKET = 1024, POOL_SIZE = DEPTH * PACKET, QKEY = 0x1234 };
enum { GPU_BUFFER_SIZE = 1 << 30 };
static const uint64_t GPU_ADDRESS = 0x7000000000;

static struct ibv_context* context;
static union ibv_gid gid;
static struct ibv_pd* pd;
static struct ibv_cq_ex* cq;
static struct ibv_qp* qp;
static struct ibv_ah* ah;
static struct ibv_mr *send_pool, *receive_pool, *gpu;

static void open_device(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  MUST(context = ibv_open_device(device_named(devices, "efa_0")));  // made: context context
  struct ibv_device_attr device;
  struct efadv_device_attr efa;
  struct ibv_port_attr port;
  MUST(!ibv_query_device(context, &device) && !efadv_query_device(context, &efa, sizeof efa));
  MUST(!ibv_query_port(context, 1, &port) && !ibv_query_gid(context, 1, 0, &gid));
  ibv_free_device_list(devices);
}

static struct ibv_cq_ex* create_cq(void) {
  struct ibv_cq_init_attr_ex attributes = {.cqe = 2 * DEPTH, .wc_flags = IBV_WC_STANDARD_FLAGS};
  struct efadv_cq_init_attr efa = {.wc_flags = EFADV_WC_EX_WITH_SGID};
  return efadv_create_cq(context, &attributes, &efa, sizeof efa);
}

static struct ibv_qp* create_qp(struct ibv_cq_ex* completions) {
  struct ibv_qp_init_attr_ex attributes = {
      .qp_type = IBV_QPT_DRIVER,
      .send_cq = ibv_cq_ex_to_cq(completions),
      .recv_cq = ibv_cq_ex_to_cq(completions),
      .cap = {.max_send_wr = DEPTH, .max_recv_wr = DEPTH, .max_send_sge = 2, .max_recv_sge = 1},
      .sq_sig_all = 1,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = pd,
      .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ};
  struct efadv_qp_init_attr efa = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
  return efadv_create_qp_ex(context, &attributes, &efa, sizeof efa);
}

// libfabric makes a QP only to ask whether the adapter writes data in order.
static void probe_ordering(void) {
  struct ibv_cq_ex* probe_cq = create_cq();  // made: probe_cq cq
  MUST(probe_cq);
  struct ibv_qp* probe_qp = create_qp(probe_cq);  // made: probe_qp qp
  MUST(probe_qp);
  printf("in order: %d\n", ibv_query_qp_data_in_order(probe_qp, IBV_WR_SEND, 0));
  RELEASE(probe_qp, ibv_destroy_qp(probe_qp));
  RELEASE(probe_cq, ibv_destroy_cq(ibv_cq_ex_to_cq(probe_cq)));
}

static void enable_endpoint(void) {
  struct ibv_qp_attr to = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY, .rnr_retry = 3};
  MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
  to.qp_state = IBV_QPS_RTR;
  MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE));
  to.qp_state = IBV_QPS_RTS;
  MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY));
  struct ibv_ah_attr route = {.is_global = 1, .port_num = 1, .grh.dgid = gid};
  struct efadv_ah_attr efa;
  MUST(ah = ibv_create_ah(pd, &route));  // made: ah ah
  MUST(!efadv_query_ah(ah, &efa, sizeof efa));
}

static struct ibv_mr* register_pool(void) {
  return ibv_reg_mr(pd, allocate_pages(POOL_SIZE), POOL_SIZE, IBV_ACCESS_LOCAL_WRITE);
}

static void register_memory(void) {
  MUST(receive_pool = register_pool());  // made: receive_pool mr 65536
  MUST(send_pool = register_pool());     // made: send_pool mr 65536
  const int fd = make_dmabuf();
  MUST(gpu = ibv_reg_dmabuf_mr(pd, 0, GPU_BUFFER_SIZE, GPU_ADDRESS, fd, 0));  // made: gpu mr 1073741824
  close(fd);
}

static struct ibv_sge packet_of(const struct ibv_mr* pool, uint64_t index) {
  return (struct ibv_sge){
      .addr = (uintptr_t)pool->addr + index * PACKET, .length = PACKET, .lkey = pool->lkey};
}

static void post_receive(uint64_t index) {
  struct ibv_sge packet = packet_of(receive_pool, index);
  struct ibv_recv_wr request = {.wr_id = index, .sg_list = &packet, .num_sge = 1}, *refused;
  MUST(!ibv_post_recv(qp, &request, &refused));
}

// Each send has its header in the pool and its payload on the GPU.
static void send_batch(void) {
  struct ibv_qp_ex* builder = ibv_qp_to_qp_ex(qp);
  ibv_wr_start(builder);
  for (uint64_t index = 0; index < BATCH; index++) {
    const struct ibv_sge pieces[] = {packet_of(send_pool, index),
                                     {GPU_ADDRESS + index * PACKET, PACKET, gpu->lkey}};
    builder->wr_id = index;
    ibv_wr_send(builder);
    ibv_wr_set_sge_list(builder, 2, pieces);
    ibv_wr_set_ud_addr(builder, ah, qp->qp_num, QKEY);
  }
  MUST(!ibv_wr_complete(builder));
}

// Each receive that has completed is posted again, so the receive queue is full when the endpoint closes.
static int poll_cq(void) {
  struct ibv_poll_cq_attr attributes = {0};
  uint64_t received[DEPTH];
  int count = 0, receives = 0;
  if (ibv_start_poll(cq, &attributes)) return 0;
  do {
    MUST(cq->status == IBV_WC_SUCCESS && ibv_wc_read_qp_num(cq) == qp->qp_num);
    if (ibv_wc_read_opcode(cq) == IBV_WC_RECV) received[receives++] = cq->wr_id;
    count++;
  } while (!ibv_next_poll(cq));
  ibv_end_poll(cq);
  for (int i = 0; i < receives; i++) post_receive(received[i]);
  return count;
}

static int exchange_through_verbs(void) {
  for (uint64_t index = 0; index < DEPTH; index++) post_receive(index);
  int completions = 0;
  for (int batch = 0; batch < BATCHES; batch++) {
    send_batch();
    run_adapters();
    completions += poll_cq();
  }
  return completions;
}

#ifdef CURRENT_RDMA_CORE
static struct efadv_cq_attr cq_ring;
static struct efadv_wq_attr send_ring, receive_ring;

static void expose_cq(void) { MUST(!efadv_query_cq(ibv_cq_ex_to_cq(cq), &cq_ring, sizeof cq_ring)); }
static void expose_qp(void) { MUST(!efadv_query_qp_wqs(qp, &send_ring, &receive_ring, sizeof send_ring)); }

static void* entry_of(const struct efadv_wq_attr* ring, size_t position) {
  return ring->buffer + position % ring->num_entries * ring->entry_size;
}

static bool is_complete(size_t position) {
  const struct efa_completion* entry =
      (void*)(cq_ring.buffer + position % cq_ring.num_entries * cq_ring.entry_size);
  return (entry->flags & EFA_PHASE) == !(position & cq_ring.num_entries);
}

// The entries hold only what the mock reads.
static int exchange_directly(void) {
  int completions = 0;
  for (uint16_t sent = 0; sent < BATCH * BATCHES; sent++) {
    *(struct efa_receive*)entry_of(&receive_ring, sent) = (struct efa_receive){.request_id = sent};
    *receive_ring.doorbell = sent + 1;
    *(struct efa_send*)entry_of(&send_ring, sent) =
        (struct efa_send){.request_id = sent, .destination_qp = qp->qp_num};
    *send_ring.doorbell = sent + 1;
    run_adapters();
    while (is_complete(completions)) completions++;
  }
  return completions;
}
#else
static void expose_cq(void) { give_up("the direct path needs a newer rdma-core", __FILE__, __LINE__); }
static void expose_qp(void) {}
static int exchange_directly(void) { return 0; }
#endif

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  const bool is_direct = has_argument("direct");
  open_device();
  MUST(pd = ibv_alloc_pd(context));  // made: pd pd
  MUST(cq = create_cq());            // made: cq cq
  if (is_direct) expose_cq();
  probe_ordering();
  MUST(qp = create_qp(cq));  // made: qp qp
  if (is_direct) expose_qp();
  enable_endpoint();
  register_memory();
  printf("completions: %d\n", is_direct ? exchange_directly() : exchange_through_verbs());

  RELEASE(gpu, ibv_dereg_mr(gpu));
  RELEASE(qp, ibv_destroy_qp(qp));
  if (!is_direct) MUST(poll_cq() == 0);
  RELEASE(receive_pool, ibv_dereg_mr(receive_pool));
  RELEASE(send_pool, ibv_dereg_mr(send_pool));
  RELEASE(ah, ibv_destroy_ah(ah));
  RELEASE(cq, ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
  RELEASE(pd, ibv_dealloc_pd(pd));
  RELEASE(context, ibv_close_device(context));
}
