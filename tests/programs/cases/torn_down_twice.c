// A second teardown queries the QP pointer that rdma_destroy_qp has cleared. The CQs are librdmacm's own.
// expect: error use-after-destroy qp
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rdma_addrinfo* peer;
  MUST(!rdma_getaddrinfo("192.0.2.1", "9", &(struct rdma_addrinfo){.ai_port_space = RDMA_PS_TCP}, &peer));
  struct ibv_qp_init_attr attributes = qp_attributes(NULL);
  struct rdma_cm_id* id;
  MUST(!rdma_create_ep(&id, peer, NULL, &attributes));
  rdma_freeaddrinfo(peer);
  for (int pass = 0; pass < 2 && (!fixed || id->qp); pass++) {
    struct ibv_qp_attr state;
    ibv_query_qp(id->qp, &state, IBV_QP_STATE, &attributes);  // <- detected
    rdma_destroy_qp(id);                                      // <- destroyed
  }
  rdma_destroy_ep(id);
}
