// This program has its own copy of libibverbs, so the preloaded shim does not see its calls.
#include <infiniband/verbs.h>

int main(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  if (!devices || !devices[0] || !ibv_alloc_pd(ibv_open_device(devices[0]))) return 99;
}
