// A write, built with ibv_wr_*, goes to a part of an MR whose pages MADV_DONTNEED has dropped. In the twin
// the memory is shared, so it keeps its pages.
// expect: error stale-mr mr
// data: lost
#include <sys/mman.h>

#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp_init_attr_ex attributes = {.send_cq = rig.cq,
                                           .recv_cq = rig.cq,
                                           .cap = qp_attributes(rig.cq).cap,
                                           .qp_type = IBV_QPT_RC,
                                           .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                           .pd = rig.pd,
                                           .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
  struct ibv_qp* qp = ibv_create_qp_ex(rig.context, &attributes);
  MUST(qp);
  connect_qp(qp, 0);
  char* memory = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE,
                      MAP_ANONYMOUS | (fixed ? MAP_SHARED : MAP_PRIVATE), -1, 0);
  struct ibv_mr* mr = register_for_peers(&rig, memory, BUFFER_SIZE);  // <- created
  madvise(memory, BUFFER_SIZE, MADV_DONTNEED);                        // <- freed
  buffer[0] = 'w';
  struct ibv_qp_ex* builder = ibv_qp_to_qp_ex(qp);
  ibv_wr_start(builder);
  builder->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_rdma_write(builder, mr->rkey, (uintptr_t)memory);
  ibv_wr_set_sge(builder, rig.mr->lkey, (uintptr_t)buffer, 32);  // <- detected
  MUST(!ibv_wr_complete(builder) && collect(rig.cq).status == IBV_WC_SUCCESS);
  check_data(memory[0] == 'w');
  ibv_destroy_qp(qp);
  ibv_dereg_mr(mr);
  close_rig(&rig);
}
