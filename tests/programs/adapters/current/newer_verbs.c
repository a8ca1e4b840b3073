// Makes and releases the kinds of object that rdma-core 44 does not have.
#include <infiniband/efadv.h>

#include "queues.h"

// Older headers do not declare these verbs, and scripts/lint reads this file with the headers of the system.
#ifdef CURRENT_RDMA_CORE

static void use_dma_handle(struct ibv_pd* pd) {
  struct ibv_dmah_init_attr hints = {.comp_mask = IBV_DMAH_INIT_ATTR_MASK_PH};
  struct ibv_dmah* dmah = ibv_alloc_dmah(pd->context, &hints);  // made: dmah dmah
  struct ibv_mr_init_attr attributes = {.comp_mask = IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_DMAH,
                                        .addr = buffer,
                                        .length = BUFFER_SIZE,
                                        .dmah = dmah};
  MUST(dmah);
  struct ibv_mr* mr = ibv_reg_mr_ex(pd, &attributes);  // made: hinted_mr mr 4096
  send_once(pd, piece_of(mr));
  RELEASE(hinted_mr, ibv_dereg_mr(mr));
  RELEASE(dmah, ibv_dealloc_dmah(dmah));
}

static void use_provider_buffer(struct ibv_pd* pd) {
  struct ibv_buf* buf;
  void* memory = ibv_alloc_buf(pd, BUFFER_SIZE, &buf);  // made: buf buf 4096
  MUST(memory);
  struct ibv_mr* mr = ibv_reg_buf_mr(pd, buf, memory, BUFFER_SIZE, 0);  // made: buf_mr mr 4096
  send_once(pd, piece_of(mr));
  RELEASE(buf_mr, ibv_dereg_mr(mr));
  RELEASE_VOID(buf, ibv_free_buf(buf));
}

static void use_counters(struct ibv_context* context) {
  struct ibv_comp_cntr_init_attr attributes = {.type = IBV_COMP_CNTR_TYPE_WRS};
  struct efadv_comp_cntr_init_attr efa = {0};
  struct ibv_comp_cntr *plain, *direct;
  plain = ibv_create_comp_cntr(context, &attributes);                       // made: counter comp_cntr
  direct = efadv_create_comp_cntr(context, &attributes, &efa, sizeof efa);  // made: efa_counter comp_cntr
  MUST(plain && direct);
  RELEASE(counter, ibv_destroy_comp_cntr(plain));
  RELEASE(efa_counter, ibv_destroy_comp_cntr(direct));
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct ibv_context *mlx5 = open_adapter("mlx5_0"), *efa = open_adapter("efa_0");
  struct ibv_pd* pd = make_pd(mlx5);  // made: pd pd
  use_dma_handle(pd);
  use_provider_buffer(pd);
  use_counters(efa);
  RELEASE(pd, ibv_dealloc_pd(pd));
  MUST(!ibv_close_device(mlx5) && !ibv_close_device(efa));
}
#endif
