// The memory of an MR from ibv_reg_mr_ex is unmapped, and the MR is used afterwards.
#include <sys/mman.h>

#include "queues.h"

// Older headers do not declare these verbs, and scripts/lint reads this file with the headers of the system.
#ifdef CURRENT_RDMA_CORE

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct ibv_context* context = open_adapter("mlx5_0");
  struct ibv_pd* pd = make_pd(context);
  void* memory = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct ibv_mr_init_attr attributes = {
      .comp_mask = IBV_REG_MR_MASK_ADDR, .addr = memory, .length = BUFFER_SIZE};
  struct ibv_mr* mr = ibv_reg_mr_ex(pd, &attributes);  // <- created
  if (!has_argument("fixed")) munmap(memory, BUFFER_SIZE);
  send_once(pd, piece_of(mr));  // <- detected
  MUST(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd) && !ibv_close_device(context));
}
#endif
