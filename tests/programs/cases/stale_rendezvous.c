// A process offers its peer the key of a cached MR whose block it has freed and allocated again, so the peer
// reads the old pages. The twin's cache drops the MR at the free, and deregisters it lazily.
// expect: error stale-mr mr
// data: lost
#include <malloc.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "rig.h"

enum { SIZE = 1 << 20 };

struct offer {
  uint64_t address;
  uint32_t key;
};

static void swap(int peer, void* data, ssize_t size) {
  MUST(write(peer, data, size) == size && recv(peer, data, size, MSG_WAITALL) == size);
}

static void offer_block(const struct rig* rig, int peer) {
  char* volatile block = malloc(SIZE);
  struct ibv_mr* cached = register_for_peers(rig, block, SIZE);  // <- created
  free(block);                                                   // <- freed
  block = malloc(SIZE);
  MUST(block == cached->addr);
  memset(block, 'n', SIZE);
  struct ibv_mr* mr = fixed ? register_for_peers(rig, block, SIZE) : cached;
  struct offer offer = {(uintptr_t)block, mr->rkey};
  for (int turn = 0; turn < 2; turn++) swap(peer, &offer, sizeof offer);
  if (mr != cached) ibv_dereg_mr(mr);
  ibv_dereg_mr(cached);
  free(block);
}

static void fetch_block(const struct rig* rig, struct ibv_qp* qp, int peer) {
  struct offer offer = {0};
  swap(peer, &offer, sizeof offer);
  struct ibv_sge piece = piece_of(rig->mr);
  struct ibv_send_wr request = write_request(rig, &piece, IBV_SEND_SIGNALED), *refused;
  request.opcode = IBV_WR_RDMA_READ;
  request.wr.rdma.remote_addr = offer.address;
  request.wr.rdma.rkey = offer.key;
  MUST(!ibv_post_send(qp, &request, &refused));  // <- detected
  MUST(collect(rig->cq).status == IBV_WC_SUCCESS);
  check_data(buffer[0] == 'n');
  swap(peer, &offer, sizeof offer);
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  mallopt(M_MMAP_THRESHOLD, SIZE / 2);
  int ends[2];
  MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  const bool is_sender = fork() == 0;
  struct rig rig = open_rig();
  struct ibv_qp* qp = make_qp(&rig, rig.cq);
  uint32_t number = qp->qp_num;
  swap(ends[is_sender], &number, sizeof number);
  connect_qp(qp, number);
  is_sender ? offer_block(&rig, ends[1]) : fetch_block(&rig, qp, ends[0]);
  ibv_destroy_qp(qp);
  close_rig(&rig);
  wait(NULL);
}
