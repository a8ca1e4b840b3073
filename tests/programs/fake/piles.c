// piles WORK: creates and releases MRs at one call site, in the pattern that WORK names.
#include <sys/wait.h>

#include "device.h"

enum { MAX_HELD = 100000, WORKERS = 300 };

__attribute__((noinline)) static struct ibv_mr* take(void) {
  struct ibv_mr* mr = ibv_reg_mr(pd, memory, sizeof memory, 0);  // <- created
  __asm__ volatile("");                                          // no tail call
  return mr;
}

__attribute__((noinline)) static void serve(bool forgets) {
  struct ibv_mr* mr = take();
  if (!forgets) ibv_dereg_mr(mr);  // <- siblings_released
  __asm__ volatile("");
}

__attribute__((noinline)) static void first_caller(void) {
  serve(true);
  __asm__ volatile("");
}

__attribute__((noinline)) static void second_caller(void) {
  serve(true);
  __asm__ volatile("nop");
}

// Registers MRs until the file `stop` exists, and then deregisters them all, as destructors do.
static void pile_up(void) {
  static struct ibv_mr* held[MAX_HELD];
  int count = 0;
  for (; count < MAX_HELD && access("stop", F_OK) != 0; usleep(20000)) held[count++] = take();
  while (count > 0) ibv_dereg_mr(held[--count]);
}

// Keeps a cache of four MRs, of which two are replaced again and again.
static void keep_a_cache(void) {
  static struct ibv_mr* slots[4];
  for (volatile int i = 0; i < 100; ++i) {
    struct ibv_mr** slot = &slots[i < 4 ? i : 2 + i % 2];
    if (*slot) ibv_dereg_mr(*slot);
    *slot = take();
  }
  exit(0);
}

// Forks workers that are all alive at once. Each leaks one MR.
static void fork_workers(void) {
  int ready[2], gate[2];
  char byte = 0;
  if (pipe(ready) != 0 || pipe(gate) != 0) abort();
  for (int i = 0; i < WORKERS; ++i) {
    if (fork() != 0) continue;
    close(gate[1]);
    open_device();
    serve(true);
    if (write(ready[1], &byte, 1) != 1 || read(gate[0], &byte, 1) != 0) abort();
    close_device();
    _exit(0);
  }
  for (int i = 0; i < WORKERS; ++i) (void)!read(ready[0], &byte, 1);
  puts("ready");
  fflush(stdout);
  if (getchar() == EOF) close(gate[1]);
  while (wait(NULL) > 0) continue;
}

int main(int argc, char** argv) {
  const char* work = argc > 1 ? argv[1] : "";
  if (is(work, "workers")) return fork_workers(), 0;
  open_device();
  if (is(work, "some")) {
    for (int i = 0; i < 518; ++i) serve(i % 5 == 4);
    // The last release is another site's, and a create follows it, so the program does not seem to tear down.
    ibv_dereg_mr(ibv_reg_mr(pd, memory, 1, 0));
    ibv_create_cq(context, 1, NULL, NULL, 0);
    exit(0);
  }
  if (is(work, "cache")) keep_a_cache();
  if (is(work, "second-at-exit")) second_caller(), exit(0);
  if (is(work, "grow")) pile_up();
  if (is(work, "first") || is(work, "both")) first_caller();
  if (is(work, "both")) second_caller();
  close_device();
}
