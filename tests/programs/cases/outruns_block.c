// An MR is longer than its heap block, and a write by its key runs into the next block. The twin's MR is as
// long, as a cache's may be, but each of its writes stays within one block.
// expect: error bad-sge mr
// data: lost
#include "rig.h"

enum { SIZE = 1000 };

static void write_to(const struct rig* rig, const struct ibv_mr* mr, const char* to, uint32_t length) {
  struct ibv_qp* qp = make_qp(rig, rig->cq);
  connect_qp(qp, 0);
  struct ibv_sge piece = {(uintptr_t)buffer, length, rig->mr->lkey};
  struct ibv_send_wr request = write_request(rig, &piece, IBV_SEND_SIGNALED), *refused;
  request.wr.rdma.remote_addr = (uintptr_t)to;
  request.wr.rdma.rkey = mr->rkey;
  MUST(!ibv_post_send(qp, &request, &refused));  // <- detected
  MUST(collect(rig->cq).status == IBV_WC_SUCCESS);
  ibv_destroy_qp(qp);
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  char* volatile block = malloc(SIZE), * volatile next = malloc(SIZE);
  const size_t distance = next - block;
  MUST(distance < SIZE + 64);
  struct rig rig = open_rig();
  struct ibv_mr* mr = register_for_peers(&rig, block, distance + SIZE);  // <- created
  // The heap's own records between the blocks are written with what they held, so that the program survives.
  memcpy(buffer, block, distance);
  next[0] = 'n';
  write_to(&rig, mr, block, fixed ? SIZE : distance + 1);
  check_data(next[0] == 'n');
  write_to(&rig, mr, next, SIZE);
  ibv_dereg_mr(mr);
  free(block);
  free(next);
  close_rig(&rig);
}
