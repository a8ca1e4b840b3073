// Eviction destroys a QP that a worker still posts to.
// expect: error use-after-destroy qp
#include <pthread.h>

#include "rig.h"

static struct rig rig;

static void* worker(void* qp) {
  return post_write(&rig, qp, 0) ? qp : NULL;  // <- detected
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  rig = open_rig();
  struct ibv_qp* qp = make_qp(&rig, rig.cq);  // <- created
  connect_qp(qp, 0);
  if (!fixed) ibv_destroy_qp(qp);  // <- destroyed
  pthread_t thread;
  MUST(!pthread_create(&thread, NULL, worker, qp) && !pthread_join(thread, NULL));
  if (fixed) ibv_destroy_qp(qp);
  close_rig(&rig);
}
