// A libibverbs that does no I/O, for benchmarks and for tests that need no guest. A request completes at
// once, and the same thread's next poll returns its completion.
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#undef ibv_reg_mr

static atomic_uint last_number;
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
  uint64_t wr_id;
  uint32_t qp_num;
  enum ibv_wc_opcode opcode;
} posted;

// If FAKE_VERBS_REFUSES is set, a PD counts its MRs and refuses to go before them.
struct counting_pd {
  struct ibv_pd pd;
  atomic_long mrs;
};

static bool refuses;

__attribute__((constructor)) static void read_environment(void) { refuses = getenv("FAKE_VERBS_REFUSES"); }

// Returns the new count.
static long count_mrs(struct ibv_pd* pd, long more) {
  return refuses ? atomic_fetch_add(&((struct counting_pd*)pd)->mrs, more) + more : 0;
}

static int complete(const struct ibv_qp* qp, uint64_t wr_id, enum ibv_wc_opcode opcode) {
  posted.wr_id = wr_id;
  posted.qp_num = qp->qp_num;
  posted.opcode = opcode;
  return 0;
}

static int post_send(struct ibv_qp* qp, struct ibv_send_wr* request, struct ibv_send_wr** refused) {
  (void)refused;
  return complete(qp, request->wr_id, IBV_WC_RDMA_WRITE);
}

static int post_recv(struct ibv_qp* qp, struct ibv_recv_wr* request, struct ibv_recv_wr** refused) {
  (void)refused;
  return complete(qp, request->wr_id, IBV_WC_RECV);
}

static int poll_cq(struct ibv_cq* cq, int max_completions, struct ibv_wc* completions) {
  (void)cq;
  if (posted.qp_num == 0 || max_completions < 1) return 0;
  completions->wr_id = posted.wr_id;
  completions->qp_num = posted.qp_num;
  completions->status = IBV_WC_SUCCESS;
  completions->opcode = posted.opcode;
  completions->byte_len = 0;
  posted.qp_num = 0;
  return 1;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters): this library has no use for them
static void wr_start(struct ibv_qp_ex* qp) {}
static void wr_rdma_write(struct ibv_qp_ex* qp, uint32_t rkey, uint64_t address) {}
static void wr_set_sge(struct ibv_qp_ex* qp, uint32_t lkey, uint64_t address, uint32_t length) {}
static int wr_complete(struct ibv_qp_ex* qp) { return complete(&qp->qp_base, qp->wr_id, IBV_WC_RDMA_WRITE); }

static int start_poll(struct ibv_cq_ex* cq, struct ibv_poll_cq_attr* attributes) {
  cq->wr_id = posted.wr_id;
  return posted.qp_num == 0 ? ENOENT : 0;
}
static int next_poll(struct ibv_cq_ex* cq) { return ENOENT; }
static void end_poll(struct ibv_cq_ex* cq) { posted.qp_num = 0; }
static uint32_t read_qp_num(struct ibv_cq_ex* cq) { return posted.qp_num; }
static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex* cq) { return posted.opcode; }

int ibv_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int attr_mask) { return 0; }
int ibv_query_gid(struct ibv_context* context, uint8_t port_num, int index, union ibv_gid* gid) { return 0; }
void ibv_free_device_list(struct ibv_device** list) {}
// NOLINTEND(misc-unused-parameters)
#pragma GCC diagnostic pop

static struct ibv_qp plain_qp(struct ibv_pd* pd, const struct ibv_qp_init_attr* attributes) {
  return (struct ibv_qp){.context = pd->context,
                         .pd = pd,
                         .send_cq = attributes->send_cq,
                         .recv_cq = attributes->recv_cq,
                         .qp_num = ++last_number,
                         .qp_type = attributes->qp_type};
}

static struct ibv_qp* create_qp_ex(struct ibv_context* context, struct ibv_qp_init_attr_ex* attributes) {
  (void)context;
  struct ibv_qp_ex* qp = malloc(sizeof *qp);
  *qp = (struct ibv_qp_ex){.qp_base = plain_qp(attributes->pd, (struct ibv_qp_init_attr*)attributes),
                           .wr_rdma_write = wr_rdma_write,
                           .wr_set_sge = wr_set_sge,
                           .wr_start = wr_start,
                           .wr_complete = wr_complete};
  return &qp->qp_base;
}

static struct ibv_cq_ex* create_cq_ex(struct ibv_context* context, struct ibv_cq_init_attr_ex* attributes) {
  struct ibv_cq_ex* cq = malloc(sizeof *cq);
  *cq = (struct ibv_cq_ex){.context = context,
                           .cqe = (int)attributes->cqe,
                           .start_poll = start_poll,
                           .next_poll = next_poll,
                           .end_poll = end_poll,
                           .read_opcode = read_opcode,
                           .read_qp_num = read_qp_num};
  return cq;
}

static int release(void* object) {
  free(object);
  return 0;
}

struct ibv_device** ibv_get_device_list(int* count) {
  static struct ibv_device device = {.name = "fake0"};
  static struct ibv_device* list[] = {&device, NULL};
  if (count) *count = 1;
  return list;
}

struct ibv_context* ibv_open_device(struct ibv_device* device) {
  struct verbs_context* extended = malloc(sizeof *extended);
  *extended = (struct verbs_context){
      .create_cq_ex = create_cq_ex,
      .create_qp_ex = create_qp_ex,
      .sz = sizeof *extended,
      .context = {.device = device,
                  .ops = {.post_send = post_send, .post_recv = post_recv, .poll_cq = poll_cq},
                  .abi_compat = __VERBS_ABI_IS_EXTENDED}};
  return &extended->context;
}

struct ibv_pd* ibv_alloc_pd(struct ibv_context* context) {
  struct counting_pd* counting = malloc(sizeof *counting);
  *counting = (struct counting_pd){{context, ++last_number}};
  return &counting->pd;
}

struct ibv_mr* ibv_reg_mr(struct ibv_pd* pd, void* address, size_t length, int access) {
  (void)access;
  count_mrs(pd, 1);
  struct ibv_mr* mr = malloc(sizeof *mr);
  const uint32_t key = 0x5ec00000 + ++last_number;
  *mr = (struct ibv_mr){
      .context = pd->context, .pd = pd, .addr = address, .length = length, .lkey = key, .rkey = key};
  return mr;
}

struct ibv_cq* ibv_create_cq(struct ibv_context* context, int size, void* user,
                             struct ibv_comp_channel* channel, int vector) {
  (void)vector;
  struct ibv_cq* cq = malloc(sizeof *cq);
  *cq = (struct ibv_cq){.context = context, .channel = channel, .cq_context = user, .cqe = size};
  return cq;
}

struct ibv_qp* ibv_create_qp(struct ibv_pd* pd, struct ibv_qp_init_attr* attributes) {
  struct ibv_qp* qp = malloc(sizeof *qp);
  *qp = plain_qp(pd, attributes);
  return qp;
}

int ibv_dereg_mr(struct ibv_mr* mr) {
  count_mrs(mr->pd, -1);
  return release(mr);
}

int ibv_close_device(struct ibv_context* context) { return release(verbs_get_ctx(context)); }
int ibv_dealloc_pd(struct ibv_pd* pd) { return count_mrs(pd, 0) > 0 ? EBUSY : release(pd); }
int ibv_destroy_cq(struct ibv_cq* cq) { return release(cq); }
int ibv_destroy_qp(struct ibv_qp* qp) { return release(qp); }
