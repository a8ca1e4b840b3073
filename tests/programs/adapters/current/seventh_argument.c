// mlx5dv_reg_dmabuf_mr has seven arguments, so on x86-64 the last one is passed on the stack. The mock
// accepts any value there, and the program prints what arrived.
#include <infiniband/mlx5dv.h>

#include "queues.h"

// Older headers do not declare these verbs, and scripts/lint reads this file with the headers of the system.
#ifdef CURRENT_RDMA_CORE

int main(void) {
  struct ibv_context* context = open_adapter("mlx5_0");
  struct ibv_pd* pd = make_pd(context);
  const int fd = make_dmabuf();
  const int values[] = {0, MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT, 0x12345678};
  for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
    struct ibv_mr* mr = mlx5dv_reg_dmabuf_mr(pd, 0, BUFFER_SIZE, 0, fd, 0, values[i]);
    MUST(mr);
    printf("%x\n", mlx5_access_of(mr));
    MUST(!ibv_dereg_mr(mr));
  }
  MUST(!ibv_dealloc_pd(pd) && !ibv_close_device(context));
}
#endif
