// The leading fields of EFA's ring entries, after rdma-core's efa_io_defs.h, which is not installed.
#pragma once

#include <stdint.h>

enum { EFA_SEND_SIZE = 64 };

struct efa_send {
  uint16_t request_id;
  uint8_t control[2];
  uint16_t destination_qp;
};

struct efa_receive {
  uint32_t address[2];
  uint16_t request_id;
  uint16_t length;
  uint32_t key;
};

// The flags of a completion. The phase is set on the first lap of the ring, and flips with each lap.
enum { EFA_PHASE = 1, EFA_FROM_SEND_QUEUE = 1 << 1, EFA_FROM_RECEIVE_QUEUE = 2 << 1 };

struct efa_completion {
  uint16_t request_id;
  uint8_t status;
  uint8_t flags;
  uint16_t qp;
};
