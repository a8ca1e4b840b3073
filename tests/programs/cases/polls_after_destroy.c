// The polling thread outlives its CQ.
// expect: error use-after-destroy cq
#include <pthread.h>

#include "rig.h"

static void* poller(void* cq) {
  struct ibv_wc completion;
  return ibv_poll_cq(cq, 1, &completion) ? cq : NULL;  // <- detected
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_cq* cq = ibv_create_cq(rig.context, DEPTH, NULL, NULL, 0);  // <- created
  if (!fixed) ibv_destroy_cq(cq);                                        // <- destroyed
  pthread_t thread;
  MUST(!pthread_create(&thread, NULL, poller, cq) && !pthread_join(thread, NULL));
  if (fixed) ibv_destroy_cq(cq);
  close_rig(&rig);
}
