#include "common.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "kernel/mock.h"

static char** arguments;

void give_up(const char* condition, const char* file, int line) {
  fprintf(stderr, "%s:%d: %s failed: %s\n", file, line, condition, strerror(errno));
  exit(1);
}

void read_arguments(int argc, char** argv) {
  (void)argc;
  arguments = argv + 1;
}

bool has_argument(const char* word) {
  for (char** argument = arguments; *argument; argument++)
    if (!strcmp(*argument, word)) return true;
  return false;
}

bool is_left_out(const char* name) {
  static int seen;
  const size_t length = strlen(name);
  for (char** argument = arguments; *argument; argument++)
    if (!strncmp(*argument, name, length) && (*argument)[length] == '#')
      return ++seen == strtol(*argument + length + 1, NULL, 10);
  return false;
}

void print_release(const char* name, int error) { printf("%s %s\n", error ? "refused" : "released", name); }

static void* from_mock(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  MUST(function);
  return function;
}

void run_adapters(void) { ((typeof(&mock_progress))from_mock("mock_progress"))(); }

unsigned mlx5_access_of(const struct ibv_mr* mr) {
  return ((typeof(&mock_mlx5_access))from_mock("mock_mlx5_access"))(mr->handle);
}

struct ibv_device* device_named(struct ibv_device** devices, const char* name) {
  MUST(devices);
  while (*devices && strcmp((*devices)->name, name) != 0) devices++;
  MUST(*devices);
  return *devices;
}

void* allocate_pages(size_t size) {
  void* memory;
  MUST(!posix_memalign(&memory, 4096, size));
  return memset(memory, 0, size);
}

int make_dmabuf(void) {
  const int fd = memfd_create("dma-buf", MFD_CLOEXEC);
  MUST(fd >= 0);
  return fd;
}
