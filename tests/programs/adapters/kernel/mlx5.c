// The mlx5 driver and adapter. Its rings lie in the program's memory, and it completes sends in order.
#include <infiniband/mlx5dv.h>
#include <rdma/mlx5-abi.h>
#include <string.h>

#include "kernel.h"

// With no fixed doorbell registers in the response, the provider asks for each UAR by ioctl.
static void open_context(struct driver_data data) {
  const struct mlx5_ib_alloc_ucontext_resp response = {.qp_tab_size = MAX_OBJECTS,
                                                       .bf_reg_size = 512,
                                                       .cache_line_size = 64,
                                                       .max_sq_desc_sz = 1024,
                                                       .max_rq_desc_sz = 512,
                                                       .max_send_wqebb = MAX_DEPTH,
                                                       .max_recv_wr = MAX_DEPTH,
                                                       .max_srq_recv_wr = MAX_DEPTH,
                                                       .num_ports = 1,
                                                       .log_uar_size = 12,
                                                       .num_uars_per_page = 1};
  respond(data, &response, sizeof response);
}

// The responses for a PD, a CQ and an SRQ each begin with the object's number.
static void respond_with_number(struct object* object, struct driver_data data) {
  respond(data, &object->number, sizeof object->number);
}

static void create_cq(struct object* cq, uint32_t entries, struct driver_data data) {
  const struct mlx5_ib_create_cq* in = data.in;
  cq->completions =
      (struct ring){.entries = (void*)in->buf_addr, .count = entries + 1, .entry_size = in->cqe_size};
  respond_with_number(cq, data);
}

static void create_qp(struct object* qp, struct driver_data data) {
  const struct mlx5_ib_create_qp* in = data.in;
  const uint32_t* record = (void*)in->db_addr;
  // The receive queue comes first in the buffer, and takes at least one block if there is one.
  size_t receive_size = (size_t)in->rq_wqe_count << in->rq_wqe_shift;
  if (receive_size && receive_size < MLX5_SEND_WQE_BB) receive_size = MLX5_SEND_WQE_BB;
  qp->qp.receives = (struct ring){.count = in->rq_wqe_count, .doorbell = &record[MLX5_RCV_DBR]};
  qp->qp.sends = (struct ring){.entries = (unsigned char*)in->buf_addr + receive_size,
                               .count = in->sq_wqe_count,
                               .entry_size = MLX5_SEND_WQE_BB,
                               .doorbell = &record[MLX5_SND_DBR]};
}

static bool has_work(const struct ring* ring) {
  return ring->count && (uint16_t)ring->position != (uint16_t)be32toh(*ring->doorbell);
}

static void complete(uint32_t cq, struct mlx5_cqe64 entry, uint8_t opcode) {
  struct ring* ring = &find_object(cq, CQ)->completions;
  // The lowest bit tells the provider on which lap of the ring the entry was written.
  entry.op_own = opcode << 4 | !!(ring->position & ring->count);
  memcpy(entry_at(ring, ring->position++) + ring->entry_size - sizeof entry, &entry, sizeof entry);
}

static void deliver(const struct object* sender, const struct mlx5_wqe_ctrl_seg* request, uint8_t opcode) {
  struct object* peer = find_object(sender->qp.peer, QP);
  if (!peer || !has_work(&peer->qp.receives)) return;
  const struct mlx5_cqe64 entry = {.imm_inval_pkey = request->imm,
                                   .sop_drop_qpn = htobe32(peer->number),
                                   .wqe_counter = htobe16(peer->qp.receives.position++)};
  complete(peer->qp.receive_cq, entry, opcode);
}

static void complete_sends(struct object* qp) {
  enum { SEGMENT_COUNT = 0x3f, SEGMENTS_PER_BLOCK = 4 };
  for (struct ring* sends = &qp->qp.sends; has_work(sends);) {
    const struct mlx5_wqe_ctrl_seg* request = (void*)entry_at(sends, sends->position);
    const uint8_t opcode = be32toh(request->opmod_idx_opcode);
    if (opcode == MLX5_OPCODE_SEND) deliver(qp, request, MLX5_CQE_RESP_SEND);
    if (opcode == MLX5_OPCODE_RDMA_WRITE_IMM) deliver(qp, request, MLX5_CQE_RESP_WR_IMM);
    if (request->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) {
      const struct mlx5_cqe64 entry = {.sop_drop_qpn = htobe32((uint32_t)opcode << 24 | qp->number),
                                       .wqe_counter = htobe16(sends->position)};
      complete(qp->qp.send_cq, entry, MLX5_CQE_REQ);
    }
    const uint32_t segments = be32toh(request->qpn_ds) & SEGMENT_COUNT;
    if (!segments) fail("the doorbell was rung for an empty WQE");
    sends->position += (segments + SEGMENTS_PER_BLOCK - 1) / SEGMENTS_PER_BLOCK;
  }
}

const struct driver mlx5_driver = {.open_context = open_context,
                                   .alloc_pd = respond_with_number,
                                   .create_srq = respond_with_number,
                                   .create_cq = create_cq,
                                   .create_qp = create_qp,
                                   .complete_sends = complete_sends};
