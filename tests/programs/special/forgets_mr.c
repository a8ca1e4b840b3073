// forgets_mr [fixed]: never deregisters its MR, unless it is fixed. It is built against the libibverbs of a
// container, so it uses nothing of the rig.
#include <infiniband/verbs.h>

int main(int argc, char** argv) {
  (void)argv;
  static char buffer[4096];
  struct ibv_context* context = ibv_open_device(ibv_get_device_list(NULL)[0]);
  struct ibv_pd* pd = ibv_alloc_pd(context);
  struct ibv_mr* mr = ibv_reg_mr(pd, buffer, sizeof buffer, 0);  // <- created
  if (argc > 1) {
    ibv_dereg_mr(mr);
    ibv_dealloc_pd(pd);
  }
#ifndef KEEPS_DEVICE
  ibv_close_device(context);
#endif
}
