// endings WORD...: registers memory, and takes each step that the words name. It then releases everything.
#undef NDEBUG
#include <assert.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "device.h"

static struct ibv_mr* mr;

static void note_and_die(int number) {
  (void)!write(STDOUT_FILENO, "handled\n", 8);
  signal(number, SIG_DFL);
  raise(number);
}

__attribute__((noinline)) static void write_to(volatile int* place) {
  *place = 1;  // <- crashed NOLINT(clang-analyzer-core.NullDereference)
}

__attribute__((noinline)) static void free_twice(void) {
  void* volatile block = malloc(5000);
  void* volatile guard = malloc(5000);
  free(block);
  free(block);
  free(guard);
}

__attribute__((noinline)) static void post_past_the_end(void) {
  struct ibv_cq* cq = ibv_create_cq(context, 4, NULL, NULL, 0);
  struct ibv_qp_init_attr attributes = {
      .send_cq = cq, .recv_cq = cq, .cap.max_send_wr = 4, .qp_type = IBV_QPT_RC};
  struct ibv_qp* qp = ibv_create_qp(pd, &attributes);
  struct ibv_sge piece = {(uintptr_t)memory, sizeof memory + 1, mr->lkey};
  struct ibv_send_wr request = {.sg_list = &piece, .num_sge = 1}, *refused;
  ibv_post_send(qp, &request, &refused);
  ibv_destroy_qp(qp);
  ibv_destroy_cq(cq);
}

// If `way` names a way to start a process, starts one with an empty environment: this program with "leak", or
// a shell for "system".
static void start_bare(const char* way, char* self) {
  char* const words[] = {self, "leak", NULL};
  char* const nothing[] = {NULL};
  pid_t child = 0;
  if (is(way, "posix_spawn")) posix_spawn(&child, self, NULL, NULL, words, nothing);
  if (is(way, "elsewhere")) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, dirname(strdup(self)));
    posix_spawn(&child, "./endings", &actions, NULL, words, nothing);
  }
  if (is(way, "execle") && (child = fork()) == 0)
    execle(self, self, "1", "2", "3", "4", "5", "leak", NULL, nothing);
  if (is(way, "fexecve") && (child = fork()) == 0) fexecve(dup2(open(self, O_RDONLY), 120), words, nothing);
  if (is(way, "system") && clearenv() == 0) (void)!system("exit");
  if (child > 0) waitpid(child, NULL, 0);
}

// A signal handler, which exec_on_small_stack runs on an alternate stack of 8 KiB.
static void replace_self(int number) {
  (void)number;
  execl("/bin/echo", "echo", "replaced", NULL);
}

static void exec_on_small_stack(void) {
  enum { SIZE = 8192, GUARD = 65536 };
  char* pages = mmap(NULL, GUARD + SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + GUARD, SIZE, PROT_READ | PROT_WRITE);
  sigaltstack(&(stack_t){.ss_sp = pages + GUARD, .ss_size = SIZE}, NULL);
  sigaction(SIGHUP, &(struct sigaction){.sa_handler = replace_self, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGHUP);
}

static void take_step(const char* word, char* self) {
  if (is(word, "leak")) mr = ibv_reg_mr(pd, memory, sizeof memory, 0);
  if (is(word, "overrun")) post_past_the_end();
  if (is(word, "small-stack")) exec_on_small_stack();
  if (is(word, "complain")) fputs("rdma_malloc(): no memory\nmalloc(): no luck\n", stderr);
  if (is(word, "handler")) signal(SIGSEGV, note_and_die);
  if (is(word, "segfault")) write_to(NULL);
  if (is(word, "free-twice")) free_twice();
  if (is(word, "abort")) abort();
  assert(!is(word, "assert"));
  if (is(word, "fail")) exit(1);
  if (is(word, "kill")) raise(SIGKILL);
  if (is(word, "detach") && daemon(1, 1) == 0) _exit(0);
  if (is(word, "say") || is(word, "wait")) puts(word);
  fflush(stdout);
  if (is(word, "wait")) (void)getchar();
  start_bare(word, self);
}

int main(int argc, char** argv) {
  if (argc > 1 && is(argv[1], "daemon") && daemon(1, 1) == 0) usleep(1500000);
  // With "on-failure", the steps are the error path of the registration.
  const bool only_on_failure = argc > 1 && is(argv[1], "on-failure");
  open_device();
  mr = ibv_reg_mr(pd, memory, sizeof memory, 0);  // <- created
  for (int i = 1; i < argc && !(only_on_failure && mr); ++i) take_step(argv[i], argv[0]);
  if (mr) ibv_dereg_mr(mr);
  close_device();
}
