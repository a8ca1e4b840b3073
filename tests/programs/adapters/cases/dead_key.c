// One PD is given to mlx5dv_init_obj, and a dead key is posted on another. With the argument "direct" it is
// posted on the first PD, where a key that was made by DEVX could have taken its number.
#include "queues.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct ibv_context* context = open_adapter("mlx5_0");
  struct ibv_pd *direct = make_pd(context), *plain = make_pd(context);
  expose_pd(direct);
  struct ibv_pd* pd = has_argument("direct") ? direct : plain;
  struct ibv_mr* mr = ibv_reg_mr(pd, buffer, BUFFER_SIZE, 0);  // <- created
  const struct ibv_sge piece = piece_of(mr);
  if (!has_argument("fixed")) ibv_dereg_mr(mr);  // <- destroyed
  send_once(pd, piece);                          // <- detected
  if (has_argument("fixed")) ibv_dereg_mr(mr);
  MUST(!ibv_dealloc_pd(direct) && !ibv_dealloc_pd(plain) && !ibv_close_device(context));
}
