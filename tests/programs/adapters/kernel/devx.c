// The firmware commands that a program sends through DEVX.
#include "../devx_layout.h"
#include "kernel.h"

static const struct {
  uint16_t opcode;
  const struct field* fields[MAX_PARENTS];
} parents[] = {
    {CREATE_MKEY, {&MKEY_PD}},
    {CREATE_CQ, {&CQ_UMEM, &CQ_DOORBELL_UMEM}},
    {CREATE_QP, {&QP_PD, &QP_SEND_CQ, &QP_RECEIVE_CQ, &QP_RMP, &QP_UMEM, &QP_DOORBELL_UMEM}},
    {CREATE_RMP, {&RMP_PD, &RMP_UMEM, &RMP_DOORBELL_UMEM}},
    {CREATE_DCT, {&DCT_PD, &DCT_CQ, &DCT_RMP}},
};

// The general capabilities are the least with which UCX uses DEVX. Every other query reads as zeroes.
void answer_devx_query(const unsigned char* in, unsigned char* out) {
  if (get_field(in, OPCODE) != QUERY_HCA_CAP || get_field(in, CAPABILITY_KIND) != 0) return;
  set_field(out, CAN_LOG_MESSAGE, 30);
  set_field(out, CAN_LOG_QPS, 12);
  set_field(out, CAN_LOG_RMPS, 12);
  set_field(out, CAN_LOG_DC_READS, 4);
  set_field(out, CAN_DCT, 1);
  set_field(out, CAN_KSM, 1);
}

static unsigned char* memory_of(const unsigned char* in, struct field id) {
  const struct object* umem = find_object(get_field(in, id), UMEM);
  if (!umem) fail("a DEVX queue names no umem");
  return umem->umem;
}

static struct object* create_cq(struct file* file, const unsigned char* in) {
  struct object* cq = create_object(file, CQ);
  cq->completions = (struct ring){
      .entries = memory_of(in, CQ_UMEM), .count = 1 << get_field(in, CQ_LOG_SIZE), .entry_size = CQE_SIZE};
  return cq;
}

// The QP is taken to receive through an RMP, as UCX's do, so its send queue starts its umem.
static struct object* create_qp(struct file* file, const unsigned char* in) {
  struct object* qp = create_object(file, QP);
  const uint32_t* record = (void*)(memory_of(in, QP_DOORBELL_UMEM) + get_field(in, QP_DOORBELL_OFFSET));
  qp->qp.send_cq = get_field(in, QP_SEND_CQ);
  qp->qp.sends = (struct ring){.entries = memory_of(in, QP_UMEM),
                               .count = 1 << get_field(in, QP_LOG_SQ_SIZE),
                               .entry_size = WQE_BLOCK,
                               .doorbell = record + 1};
  return qp;
}

struct object* create_devx_object(struct file* file, const unsigned char* in, unsigned char* out) {
  const uint16_t opcode = get_field(in, OPCODE);
  struct object* object = opcode == CREATE_CQ   ? create_cq(file, in)
                          : opcode == CREATE_QP ? create_qp(file, in)
                                                : create_object(file, OTHER);
  for (size_t i = 0; i < sizeof parents / sizeof *parents; i++) {
    if (parents[i].opcode != opcode) continue;
    for (int j = 0; j < MAX_PARENTS && parents[i].fields[j]; j++)
      hold(object, get_field(in, *parents[i].fields[j]));
  }
  set_field(out, OBJECT_NUMBER, object->number);
  return object;
}
