// Another thread frees the PD before the MR is deregistered.
// expect: error destroy-busy pd
#include <pthread.h>

#include "rig.h"

static void* proxy(void* pd) {
  return ibv_dealloc_pd(pd) ? pd : NULL;  // <- detected
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_pd* pd = ibv_alloc_pd(rig.context);      // <- created
  struct ibv_mr* mr = ibv_reg_mr(pd, buffer, 64, 0);  // <- holder_created
  if (fixed) ibv_dereg_mr(mr);
  pthread_t thread;
  MUST(!pthread_create(&thread, NULL, proxy, pd) && !pthread_join(thread, NULL));
  if (!fixed) ibv_dereg_mr(mr);
  close_rig(&rig);
}
