// Binds the verbs as NCCL does, by dlopen and dlvsym (or with an argument, dlsym), and leaks one MR of three.
#include <dlfcn.h>
#include <infiniband/verbs.h>

static void* library;
static int by_version;

static void* find(const char* name) {
  return by_version ? dlvsym(library, name, "IBVERBS_1.1") : dlsym(library, name);
}

// The parentheses around the name keep the function-like macros of verbs.h from expanding.
#define VERB(name) ((__typeof__(&(name)))find(#name))

int main(int argc, char** argv) {
  static char memory[3000];
  by_version = argc == 1 && argv[0];
  if (dlsym(RTLD_DEFAULT, "ibv_open_device")) return 98;  // not loaded yet, so a lookup must not find it
  library = dlopen("libibverbs.so.1", RTLD_NOW);
  struct ibv_context* context = VERB(ibv_open_device)(VERB(ibv_get_device_list)(NULL)[0]);
  struct ibv_pd* pd = VERB(ibv_alloc_pd)(context);
  struct ibv_mr* first = VERB(ibv_reg_mr)(pd, memory, 1000, 0);
  struct ibv_mr* lost = VERB(ibv_reg_mr)(pd, memory, 2000, 0);  // <- created
  struct ibv_mr* last = VERB(ibv_reg_mr)(pd, memory, 3000, 0);
  return !lost || VERB(ibv_dereg_mr)(first) || VERB(ibv_dereg_mr)(last);
}
