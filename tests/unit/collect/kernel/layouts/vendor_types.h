#pragma once

enum rdma_restrack_type { RDMA_RESTRACK_VENDOR = -1, RDMA_RESTRACK_PD, RDMA_RESTRACK_CQ };

typedef struct rdma_restrack_entry {
  char valid;
  unsigned char vendor : 3;
  unsigned char no_track : 1;
  unsigned wide : 17;
  enum rdma_restrack_type type;
} restrack_entry;

struct ib_qp {
  long vendors[2][3];
  struct ib_device* device;
  union {
    int number;
    volatile restrack_entry res;
  };
};
