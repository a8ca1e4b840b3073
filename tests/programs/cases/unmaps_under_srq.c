// A buffer is replaced while an SRQ still has a receive for it. The twin replaces it before the post.
// expect: error stale-mr mr
// data: lost
#include <sys/mman.h>

#include "rig.h"

static char* map(void* at) {
  return mmap(at, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1,
              0);
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp_init_attr attributes = qp_attributes(rig.cq);
  attributes.srq =
      ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = DEPTH, .max_sge = 1}});
  struct ibv_qp* qp = ibv_create_qp(rig.pd, &attributes);
  connect_qp(qp, 0);
  char* memory = map(NULL);
  if (fixed) map(memory);
  struct ibv_mr* mr = register_for_peers(&rig, memory, BUFFER_SIZE);  // <- created
  post_receive_into(qp, mr, 7);
  if (!fixed) map(memory);  // <- freed
  buffer[0] = 'm';
  post_message(&rig, qp);
  for (int i = 0; i < 2; i++) collect(rig.cq);  // <- detected
  check_data(memory[0] == 'm');
  ibv_destroy_qp(qp);
  ibv_destroy_srq(attributes.srq);
  ibv_dereg_mr(mr);
  close_rig(&rig);
}
