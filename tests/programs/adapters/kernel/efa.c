// The EFA driver and adapter. The provider maps its rings from the device file. SRD may complete sends in any
// order, and this adapter always completes the newest first.
#include <rdma/efa-abi.h>

#include "../efa_layout.h"
#include "kernel.h"

static void open_context(struct driver_data data) {
  const struct efa_ibv_alloc_ucontext_resp response = {
      .cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE | EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
      .sub_cqs_per_cq = 1,
      .inline_buf_size = 32,
      .max_llq_size = 1 << 20,
      .max_tx_batch = 64,
      .min_sq_wr = 32};
  respond(data, &response, sizeof response);
}

static void query_device(struct driver_data data) {
  enum { CAPS_COMP_CNTR = 1 << 8 };  // This is newer than Debian 12's kernel headers.
  const struct efa_ibv_ex_query_device_resp response = {
      .max_sq_wr = 4096,
      .max_rq_wr = MAX_DEPTH,
      .max_sq_sge = 2,
      .max_rq_sge = 3,
      .max_rdma_size = 1 << 30,
      .device_caps = EFA_QUERY_DEVICE_CAPS_RDMA_READ | EFA_QUERY_DEVICE_CAPS_RNR_RETRY |
                     EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID | CAPS_COMP_CNTR};
  respond(data, &response, sizeof response);
}

// Each of the next two functions returns the offset at which the provider maps what it made.
static uint64_t make_ring(struct file* file, struct ring* ring, uint32_t size, uint32_t entry_size) {
  const uint64_t offset = reserve_memory(file, size);
  ring->entries = file->memory + offset;
  ring->count = size / entry_size;
  ring->entry_size = entry_size;
  return offset;
}

static uint64_t make_doorbell(struct file* file, struct ring* ring) {
  const uint64_t offset = reserve_memory(file, PAGE);
  ring->doorbell = (void*)(file->memory + offset);
  return offset;
}

static void create_cq(struct object* cq, uint32_t entries, struct driver_data data) {
  const struct efa_ibv_create_cq* in = data.in;
  const uint32_t size = entries * in->cq_entry_size;
  const struct efa_ibv_create_cq_resp response = {
      .q_mmap_key = make_ring(cq->file, &cq->completions, size, in->cq_entry_size),
      .q_mmap_size = size,
      .cq_idx = cq->number};
  respond(data, &response, sizeof response);
}

static void create_qp(struct object* qp, struct driver_data data) {
  const struct efa_ibv_create_qp* in = data.in;
  struct efa_ibv_create_qp_resp response = {.rq_mmap_size = in->rq_ring_size};
  response.llq_desc_mmap_key = make_ring(qp->file, &qp->qp.sends, in->sq_ring_size, EFA_SEND_SIZE);
  response.sq_db_mmap_key = make_doorbell(qp->file, &qp->qp.sends);
  response.rq_mmap_key = make_ring(qp->file, &qp->qp.receives, in->rq_ring_size, sizeof(struct efa_receive));
  response.rq_db_mmap_key = make_doorbell(qp->file, &qp->qp.receives);
  respond(data, &response, sizeof response);
}

static uint16_t waiting_in(const struct ring* ring) { return *ring->doorbell - ring->position; }

static void complete(uint32_t cq, const struct object* qp, uint16_t request_id, uint8_t queue) {
  struct ring* ring = &find_object(cq, CQ)->completions;
  const uint8_t phase = ring->position & ring->count ? 0 : EFA_PHASE;
  *(struct efa_completion*)entry_at(ring, ring->position++) =
      (struct efa_completion){.request_id = request_id, .flags = queue | phase, .qp = qp->number};
}

// The programs give each receive one SGE, so it takes one entry.
static void deliver(const struct efa_send* request) {
  struct object* peer = find_object(request->destination_qp, QP);
  if (!peer || !waiting_in(&peer->qp.receives)) return;
  const struct efa_receive* receive = (void*)entry_at(&peer->qp.receives, peer->qp.receives.position++);
  complete(peer->qp.receive_cq, peer, receive->request_id, EFA_FROM_RECEIVE_QUEUE);
}

static void complete_sends(struct object* qp) {
  struct ring* sends = &qp->qp.sends;
  const uint16_t waiting = waiting_in(sends);
  for (uint16_t i = waiting; i-- > 0;) {
    const struct efa_send* request = (void*)entry_at(sends, sends->position + i);
    deliver(request);
    complete(qp->qp.send_cq, qp, request->request_id, EFA_FROM_SEND_QUEUE);
  }
  sends->position += waiting;
}

const struct driver efa_driver = {.open_context = open_context,
                                  .query_device = query_device,
                                  .create_cq = create_cq,
                                  .create_qp = create_qp,
                                  .complete_sends = complete_sends};
