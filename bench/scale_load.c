// scale_load WORK SIZE: does work whose cost might grow faster than SIZE, on the fake verbs library. The work
// `dereg` prints the nanoseconds that it took for one MR, and `start` those that it took in all.
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

#undef ibv_reg_mr

static struct ibv_context* context;
static struct ibv_pd* pd;
static struct ibv_cq* cq;
static char memory[4096];
static long size;

static struct ibv_mr* register_memory(struct ibv_pd* on) { return ibv_reg_mr(on, memory, sizeof memory, 0); }

static void send_once(struct ibv_qp* qp, const struct ibv_mr* mr) {
  struct ibv_sge piece = {(uintptr_t)memory, 64, mr->lkey};
  struct ibv_send_wr request = {.sg_list = &piece,
                                .num_sge = 1,
                                .opcode = IBV_WR_SEND,
                                .send_flags = IBV_SEND_SIGNALED},
                     *refused;
  struct ibv_wc completion;
  if (ibv_post_send(qp, &request, &refused) != 0 || ibv_poll_cq(cq, 1, &completion) != 1) abort();
}

// Makes SIZE QPs, each of which has sent a message, and does the work beside them.
static void beside_qps(unsigned depth, void (*work)(struct ibv_qp**)) {
  struct ibv_qp_init_attr attributes = {.send_cq = cq,
                                        .recv_cq = cq,
                                        .cap = {.max_send_wr = depth, .max_recv_wr = depth},
                                        .qp_type = IBV_QPT_RC};
  struct ibv_qp** qps = calloc(size, sizeof(void*));
  struct ibv_mr* mr = register_memory(pd);
  for (long i = 0; i < size; ++i) send_once(qps[i] = ibv_create_qp(pd, &attributes), mr);
  if (work) work(qps);
  for (long i = 0; i < size; ++i) ibv_destroy_qp(qps[i]);
  ibv_dereg_mr(mr);
  free(qps);
}

// Each MR is used for one send, on one of the first ten QPs.
static void time_deregistrations(struct ibv_qp** qps) {
  enum { COUNT = 40000 };
  double took = 0;
  for (long i = 0; i < COUNT; ++i) {
    struct ibv_mr* mr = register_memory(pd);
    send_once(qps[i % 10], mr);
    took -= now();
    ibv_dereg_mr(mr);
    took += now();
  }
  printf("took %.2f\n", took / COUNT);
}

static void deregister(void) { beside_qps(16, time_deregistrations); }
static void make_deep_qps(void) { beside_qps(4096, NULL); }

// Each of many PDs is refused once, and then one PD is refused after each of its many MRs but the last.
static void be_refused(void) {
  struct ibv_mr** mrs = calloc(size, sizeof(void*));
  for (long i = 0; i < size; ++i) {
    mrs[i] = register_memory(ibv_alloc_pd(context));
    if (ibv_dealloc_pd(mrs[i]->pd) == 0) abort();
  }
  struct ibv_pd* shared = ibv_alloc_pd(context);
  for (long i = 0; i < size; ++i) {
    struct ibv_pd* own = mrs[i]->pd;
    ibv_dereg_mr(mrs[i]);
    ibv_dealloc_pd(own);
    mrs[i] = register_memory(shared);
  }
  for (long i = 0; ibv_dealloc_pd(shared) != 0; ++i) ibv_dereg_mr(mrs[i]);
  free(mrs);
}

// The bits of `path` choose the calls on the way down, so each value gives a stack of its own.
__attribute__((noinline)) static void descend(long path, int frames) {
  if (frames == 0) {
    ibv_dereg_mr(register_memory(pd));
  } else if (path % 2 == 0) {
    descend(path / 2, frames - 1);
    __asm__ volatile("nop");
  } else {
    descend(path / 2, frames - 1);
    __asm__ volatile("nop; nop");
  }
}

static void vary_stacks(void) {
  for (long path = 0; path < size; ++path) descend(path, 20);
}

// rdmasan reads the debug information for a program's first stacks just as the program has work to do.
static void start_up(void) {
  const double began = now();
  vary_stacks();
  for (long i = 0; i < 900000000; ++i) __asm__ volatile("");
  printf("took %.0f\n", now() - began);
}

static void* register_and_wait(void* barrier) {
  ibv_dereg_mr(register_memory(pd));
  pthread_barrier_wait(barrier);
  return NULL;
}

static void start_threads(void) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, size);
  pthread_t* threads = calloc(size, sizeof *threads);
  for (long i = 0; i < size; ++i) {
    if (pthread_create(&threads[i], NULL, register_and_wait, &barrier) != 0) abort();
  }
  for (long i = 0; i < size; ++i) pthread_join(threads[i], NULL);
  free(threads);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*work)(void);
  } works[] = {{"dereg", deregister},   {"deep", make_deep_qps}, {"start", start_up},
               {"refused", be_refused}, {"stacks", vary_stacks}, {"threads", start_threads}};
  void (*work)(void) = NULL;
  for (size_t i = 0; argc == 3 && i < sizeof works / sizeof *works; ++i) {
    if (strcmp(argv[1], works[i].name) == 0) work = works[i].work;
  }
  if (!work || (size = atol(argv[2])) < 10) return 2;
  context = ibv_open_device(ibv_get_device_list(NULL)[0]);
  pd = ibv_alloc_pd(context);
  cq = ibv_create_cq(context, 1 << 30, NULL, NULL, 0);
  work();
  ibv_destroy_cq(cq);
  ibv_dealloc_pd(pd);
  ibv_close_device(context);
}
