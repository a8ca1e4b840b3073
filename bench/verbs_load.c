// verbs_load WORK COUNT [THREADS]: repeats an operation COUNT times in each thread, on the fake verbs
// library, and prints the nanoseconds that one operation took.
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

#undef ibv_reg_mr

enum { QPS = 64, MRS = 1000, MR_SIZE = 4096, FRAMES = 20, MAX_THREADS = 16 };

static struct ibv_context* context;
static struct ibv_pd* pd;
static struct ibv_mr* mrs[MRS];
static struct ibv_sge pieces[MRS];
static long count;
static int threads;
static pthread_barrier_t ready;
static void (*work)(void);
static _Thread_local double began, ended;

static void post_send(struct ibv_qp* qp, uint64_t id, struct ibv_sge* piece) {
  struct ibv_send_wr request, *refused;
  request.wr_id = id;
  request.next = NULL;
  request.sg_list = piece;
  request.num_sge = 1;
  request.opcode = IBV_WR_RDMA_WRITE;
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma.rkey = 0;
  if (ibv_post_send(qp, &request, &refused) != 0) abort();
}

static void build_send(struct ibv_qp* plain, uint64_t id, struct ibv_sge* piece) {
  struct ibv_qp_ex* qp = (struct ibv_qp_ex*)plain;
  ibv_wr_start(qp);
  qp->wr_id = id;
  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_rdma_write(qp, 0, 0);
  ibv_wr_set_sge(qp, piece->lkey, piece->addr, piece->length);
  if (ibv_wr_complete(qp) != 0) abort();
}

static void post_receive(struct ibv_qp* qp, uint64_t id, struct ibv_sge* piece) {
  struct ibv_recv_wr request = {.wr_id = id, .sg_list = piece, .num_sge = 1}, *refused;
  if (ibv_post_recv(qp, &request, &refused) != 0) abort();
}

static void poll_plain(struct ibv_cq_ex* cq) {
  struct ibv_wc completion;
  if (ibv_poll_cq(ibv_cq_ex_to_cq(cq), 1, &completion) != 1) abort();
}

static void poll_extended(struct ibv_cq_ex* cq) {
  if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) != 0) abort();
  ibv_end_poll(cq);
}

__attribute__((always_inline)) static inline void exchange(void (*post)(struct ibv_qp*, uint64_t,
                                                                        struct ibv_sge*),
                                                           void (*poll)(struct ibv_cq_ex*)) {
  struct ibv_cq_ex* cq = ibv_create_cq_ex(
      context, &(struct ibv_cq_init_attr_ex){.cqe = QPS * 32, .wc_flags = IBV_WC_EX_WITH_QP_NUM});
  struct ibv_qp_init_attr_ex attributes = {.send_cq = ibv_cq_ex_to_cq(cq),
                                           .recv_cq = ibv_cq_ex_to_cq(cq),
                                           .cap = {.max_send_wr = 16, .max_recv_wr = 16},
                                           .qp_type = IBV_QPT_RC,
                                           .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                           .pd = pd,
                                           .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
  struct ibv_qp* qps[QPS];
  for (int i = 0; i < QPS; ++i) qps[i] = ibv_create_qp_ex(context, &attributes);
  began = now();
  for (unsigned long i = 0; i < (unsigned long)count; ++i) {
    post(qps[i % QPS], i, &pieces[i % MRS]);
    poll(cq);
  }
  ended = now();
  for (int i = 0; i < QPS; ++i) ibv_destroy_qp(qps[i]);
  ibv_destroy_cq(ibv_cq_ex_to_cq(cq));
}

static void post_and_poll(void) { exchange(post_send, poll_plain); }
static void build_and_poll(void) { exchange(build_send, poll_plain); }
static void post_and_poll_extended(void) { exchange(post_send, poll_extended); }
static void receive_and_poll(void) { exchange(post_receive, poll_plain); }

// All threads post to one QP and poll its CQ, and register memory meanwhile.
static void share_a_queue(void) {
  static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;
  static struct ibv_qp* qp;
  static int finished;
  pthread_mutex_lock(&making);
  if (!qp) {
    struct ibv_cq* cq = ibv_create_cq(context, 2 * MAX_THREADS, NULL, NULL, 0);
    struct ibv_qp_init_attr attributes = {
        .send_cq = cq, .recv_cq = cq, .cap.max_send_wr = MAX_THREADS, .qp_type = IBV_QPT_UC};
    qp = ibv_create_qp(pd, &attributes);
  }
  struct ibv_cq* cq = qp->send_cq;
  pthread_mutex_unlock(&making);
  struct ibv_send_wr request = {.sg_list = pieces, .num_sge = 1, .send_flags = IBV_SEND_SIGNALED}, *refused;
  struct ibv_wc completion;
  for (long i = 0; i < count; ++i) {
    if (ibv_post_send(qp, &request, &refused) != 0 || ibv_poll_cq(cq, 1, &completion) != 1) abort();
    if (i % 16 == 0) ibv_dereg_mr(ibv_reg_mr(pd, mrs[1]->addr, MR_SIZE, 0));
  }
  pthread_mutex_lock(&making);
  if (++finished == threads && ibv_destroy_qp(qp) == 0) ibv_destroy_cq(cq);
  pthread_mutex_unlock(&making);
}

// The two calls of this function have stacks of the same depth, and each is repeated in its turn. The first
// leaks one MR, and the second leaks two.
__attribute__((noinline)) static void register_often(int kept) {
  for (long i = 0; i < count; ++i) {
    struct ibv_mr* mr = ibv_reg_mr(pd, mrs[0]->addr, MR_SIZE, 0);
    if (i < count - kept) ibv_dereg_mr(mr);
  }
}

static void leak_from_two_callers(void) {
  register_often(1);
  register_often(2);
  __asm__ volatile("");
}

static void create_and_destroy(void) {
  for (long i = 0; i < count; ++i) ibv_dereg_mr(ibv_reg_mr(pd, mrs[0]->addr, MR_SIZE, 0));
}

static void allocate_and_free(void) {
  for (long i = 0; i < count; ++i) {
    void* volatile block = malloc(64);
    free(block);
  }
}

// Registers all the MRs before it deregisters any.
static void hold(void) {
  struct ibv_mr** held = calloc(count, sizeof(void*));
  for (long i = 0; i < count; ++i) held[i] = ibv_reg_mr(pd, mrs[i % MRS]->addr, MR_SIZE, 0);
  for (long i = 0; i < count; ++i) ibv_dereg_mr(held[i]);
  free(held);
}

// Waits for stdin first, so that a test can act while the program is running.
static void pause_then_create(void) {
  puts("ready");
  fflush(stdout);
  (void)getchar();
  create_and_destroy();
}

// Does the work once for each line of stdin, and prints a line whenever it is ready for the next.
static void create_in_batches(void) {
  while (puts("ready") >= 0 && fflush(stdout) == 0 && getchar() != EOF) create_and_destroy();
}

static void overrun_an_mr(void) {
  pieces[0].length = MR_SIZE + 1;
  post_and_poll();
}

// By the last MR, every call has long been on its fast path.
static void overrun_the_last_mr(void) {
  pieces[MRS - 1].length = MR_SIZE + 1;
  post_and_poll();
  build_and_poll();
  receive_and_poll();
}

__attribute__((noinline)) static void descend(int frames) {
  frames > 1 ? descend(frames - 1) : work();
  __asm__ volatile("");  // no tail call
}

static void* run(void* nanoseconds) {
  pthread_barrier_wait(&ready);
  began = now();
  descend(FRAMES);
  *(double*)nanoseconds = ((ended > 0 ? ended : now()) - began) / (double)count;
  return NULL;
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*work)(void);
  } works[] = {{"post", post_and_poll},        {"create", create_and_destroy},
               {"malloc", allocate_and_free},  {"hold", hold},
               {"pause", pause_then_create},   {"overrun", overrun_an_mr},
               {"share", share_a_queue},       {"callers", leak_from_two_callers},
               {"build", build_and_poll},      {"late", overrun_the_last_mr},
               {"batches", create_in_batches}, {"extended", post_and_poll_extended},
               {"receive", receive_and_poll}};
  for (size_t i = 0; argc > 2 && i < sizeof works / sizeof *works; ++i) {
    if (strcmp(argv[1], works[i].name) == 0) work = works[i].work;
  }
  threads = argc > 3 ? atoi(argv[3]) : 1;
  if (!work || threads < 1 || threads > MAX_THREADS) return 2;
  count = atol(argv[2]);

  // The threads start before any MR exists, because a shim that is built with TSan cannot check the frees of
  // a thread that is starting.
  pthread_barrier_init(&ready, NULL, threads);
  pthread_t ids[MAX_THREADS];
  double nanoseconds[MAX_THREADS], slowest = 0;
  for (int i = 1; i < threads; ++i) pthread_create(&ids[i], NULL, run, &nanoseconds[i]);

  context = ibv_open_device(ibv_get_device_list(NULL)[0]);
  pd = ibv_alloc_pd(context);
  for (int i = 0; i < MRS; ++i) {
    char* memory = calloc(1, MR_SIZE);
    memcpy(memory, "secret payload", sizeof "secret payload");
    mrs[i] = ibv_reg_mr(pd, memory, MR_SIZE, IBV_ACCESS_LOCAL_WRITE);
    pieces[i] = (struct ibv_sge){(uintptr_t)memory, 64, mrs[i]->lkey};
  }
  run(&nanoseconds[0]);
  for (int i = 0; i < threads; ++i) {
    if (i > 0) pthread_join(ids[i], NULL);
    if (nanoseconds[i] > slowest) slowest = nanoseconds[i];
  }
  for (int i = 0; i < MRS; ++i) {
    void* memory = mrs[i]->addr;
    ibv_dereg_mr(mrs[i]);
    free(memory);
  }
  ibv_dealloc_pd(pd);
  ibv_close_device(context);
  printf("took %.2f\n", slowest);
}
