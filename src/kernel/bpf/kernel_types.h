// The few kernel fields that the probes read. libbpf finds their real places in the running kernel's BTF, so
// the order here means nothing, but each field must have its real kind: an enum is not an int.
#pragma once

#include <linux/types.h>

enum rdma_restrack_type {
  RDMA_RESTRACK_PD,
  RDMA_RESTRACK_CQ,
  RDMA_RESTRACK_QP,
  RDMA_RESTRACK_CM_ID,
  RDMA_RESTRACK_MR,
  RDMA_RESTRACK_CTX,
  RDMA_RESTRACK_COUNTER,
  RDMA_RESTRACK_SRQ,
};

// librdmacm depends on these numbers, so they never change.
enum rdma_cm_event_type {
  RDMA_CM_EVENT_CONNECT_ERROR = 6,
  RDMA_CM_EVENT_UNREACHABLE = 7,
  RDMA_CM_EVENT_REJECTED = 8,
  RDMA_CM_EVENT_ESTABLISHED = 9,
  RDMA_CM_EVENT_DISCONNECTED = 10,
  RDMA_CM_EVENT_DEVICE_REMOVAL = 11,
};

enum ib_qp_type { IB_QPT_DRIVER = 0xff };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct {
  struct task_struct* group_leader;
  char comm[16];
};

struct module {
  char name[56];
};

struct ib_device_ops {
  struct module* owner;
};

struct xarray {
  void* xa_head;
};

struct xa_node {
  void* slots[64];
};

struct rdma_restrack_root {
  struct xarray xa;
};

struct ib_device {
  struct rdma_restrack_root* res;
  struct ib_device_ops ops;
  char name[64];
  __u32 index;
};

struct rdma_restrack_entry {
  _Bool valid;
  __u8 no_track : 1;
  struct task_struct* task;
  const char* kern_name;
  enum rdma_restrack_type type;
  _Bool user;
  __u32 id;
};

struct ib_ucontext {
  struct ib_device* device;
  struct rdma_restrack_entry res;
};

struct ib_pd {
  struct ib_device* device;
  struct rdma_restrack_entry res;
};

struct ib_cq {
  struct ib_device* device;
  struct rdma_restrack_entry res;
};

struct ib_srq {
  struct ib_device* device;
  struct ib_pd* pd;
  struct rdma_restrack_entry res;
};

struct ib_qp {
  struct ib_device* device;
  struct ib_pd* pd;
  struct ib_cq* send_cq;
  struct ib_cq* recv_cq;
  struct ib_srq* srq;
  enum ib_qp_type qp_type;
  struct rdma_restrack_entry res;
};

struct ib_mr {
  struct ib_device* device;
  struct ib_pd* pd;
  struct rdma_restrack_entry res;
};

struct ib_ah {
  struct ib_device* device;
  struct ib_pd* pd;
};

struct ib_xrcd {
  struct ib_device* device;
};

struct ib_wq {
  struct ib_device* device;
  struct ib_pd* pd;
  struct ib_cq* cq;
};

struct rdma_cm_id {
  struct ib_device* device;
};

// Begins with its rdma_cm_id, so one address serves for both.
struct rdma_id_private {
  struct rdma_cm_id id;
  struct rdma_restrack_entry res;
};

struct rdma_cm_event {
  enum rdma_cm_event_type event;
};

#pragma clang attribute pop
