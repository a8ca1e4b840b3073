// A libibverbs that does no I/O, for benchmarks and for tests that need no guest. A send completes at once,
// and the same thread's next poll returns its completion.
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdlib.h>

#undef ibv_reg_mr

static atomic_uint last_number;
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
  uint64_t wr_id;
  uint32_t qp_num;
} posted;

static int post_send(struct ibv_qp* qp, struct ibv_send_wr* request, struct ibv_send_wr** refused) {
  (void)refused;
  posted.wr_id = request->wr_id;
  posted.qp_num = qp->qp_num;
  return 0;
}

static int poll_cq(struct ibv_cq* cq, int max_completions, struct ibv_wc* completions) {
  (void)cq;
  if (posted.qp_num == 0 || max_completions < 1) return 0;
  completions->wr_id = posted.wr_id;
  completions->qp_num = posted.qp_num;
  completions->status = IBV_WC_SUCCESS;
  completions->opcode = IBV_WC_RDMA_WRITE;
  posted.qp_num = 0;
  return 1;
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
  struct ibv_context* context = malloc(sizeof *context);
  *context = (struct ibv_context){.device = device, .ops = {.post_send = post_send, .poll_cq = poll_cq}};
  return context;
}

struct ibv_pd* ibv_alloc_pd(struct ibv_context* context) {
  struct ibv_pd* pd = malloc(sizeof *pd);
  *pd = (struct ibv_pd){context, ++last_number};
  return pd;
}

struct ibv_mr* ibv_reg_mr(struct ibv_pd* pd, void* address, size_t length, int access) {
  (void)access;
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
  *qp = (struct ibv_qp){.context = pd->context,
                        .pd = pd,
                        .send_cq = attributes->send_cq,
                        .recv_cq = attributes->recv_cq,
                        .qp_num = ++last_number,
                        .qp_type = attributes->qp_type};
  return qp;
}

int ibv_close_device(struct ibv_context* context) { return release(context); }
int ibv_dealloc_pd(struct ibv_pd* pd) { return release(pd); }
int ibv_dereg_mr(struct ibv_mr* mr) { return release(mr); }
int ibv_destroy_cq(struct ibv_cq* cq) { return release(cq); }
int ibv_destroy_qp(struct ibv_qp* qp) { return release(qp); }
