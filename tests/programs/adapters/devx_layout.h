// The few fields of mlx5's firmware commands that the programs and the mock use. rdma-core installs no header
// for them. The positions are those of UCX's ib_mlx5_ifc.h.
#pragma once

#include <stdint.h>

enum {
  QUERY_HCA_CAP = 0x100,
  CREATE_MKEY = 0x200,
  CREATE_CQ = 0x400,
  CREATE_QP = 0x500,
  RST2INIT_QP = 0x502,
  INIT2RTR_QP = 0x503,
  RTR2RTS_QP = 0x504,
  QP_2ERR = 0x507,
  CREATE_DCT = 0x710,
  CREATE_RMP = 0x90c,
};

// The mailboxes are big enough for each of these commands. A WQE is made of blocks.
enum { DEVX_IN_SIZE = 288, DEVX_OUT_SIZE = 16, WQE_BLOCK = 64, CQE_SIZE = 64 };

// A field's first bit, counted from the top bit of the mailbox's first byte, and its number of bits.
struct field {
  unsigned start, width;
};

static const struct field OPCODE = {0, 16}, OBJECT_NUMBER = {0x48, 24};
static const struct field CAPABILITY_KIND = {0x30, 15};
static const struct field CAN_LOG_QPS = {0x11b, 5}, CAN_KSM = {0x188, 1}, CAN_LOG_DC_READS = {0x1aa, 6},
                          CAN_LOG_MESSAGE = {0x243, 5}, CAN_DCT = {0x29a, 1}, CAN_LOG_RMPS = {0x403, 5};
static const struct field MKEY_PD = {0xe8, 24};
static const struct field CQ_DOORBELL_UMEM = {0xa0, 32}, CQ_LOG_SIZE = {0xe3, 5}, CQ_UAR = {0xe8, 24},
                          CQ_UMEM = {0x2c0, 32};
static const struct field QP_PD = {0xe8, 24}, QP_LOG_SQ_SIZE = {0x111, 4}, QP_UAR = {0x128, 24},
                          QP_SEND_CQ = {0x4a8, 24}, QP_RECEIVE_CQ = {0x5a8, 24},
                          QP_DOORBELL_OFFSET = {0x5c0, 64}, QP_RMP = {0x628, 24},
                          QP_DOORBELL_UMEM = {0x7e0, 32}, QP_UMEM = {0x840, 32};
static const struct field RMP_PD = {0x2c8, 24}, RMP_DOORBELL_UMEM = {0x3c0, 32}, RMP_UMEM = {0x3e0, 32};
static const struct field DCT_CQ = {0xc8, 24}, DCT_RMP = {0x128, 24}, DCT_PD = {0x148, 24};

static inline uint64_t get_field(const unsigned char* mailbox, struct field field) {
  uint64_t value = 0;
  for (unsigned bit = field.start; bit < field.start + field.width; bit++)
    value = value << 1 | (mailbox[bit / 8] >> (7 - bit % 8) & 1);
  return value;
}

static inline void set_field(unsigned char* mailbox, struct field field, uint64_t value) {
  for (unsigned bit = field.start + field.width; bit-- > field.start; value >>= 1) {
    const unsigned mask = 0x80 >> bit % 8;
    mailbox[bit / 8] = (mailbox[bit / 8] & ~mask) | (value & 1 ? mask : 0);
  }
}
