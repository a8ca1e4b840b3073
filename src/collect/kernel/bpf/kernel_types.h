// The few kernel fields that the probes read. libbpf finds their real offsets in the running kernel's BTF, so
// the order here means nothing. Each field must have its real kind of type, though: an enum is not an int.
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

enum mod_mem_type { MOD_TEXT, MOD_DATA, MOD_RODATA, MOD_INIT_TEXT = 4 };
enum gid_table_entry_state { GID_TABLE_ENTRY_VALID = 2, GID_TABLE_ENTRY_PENDING_DEL = 3 };
enum ib_qp_type { IB_QPT_GSI = 1, IB_QPT_DRIVER = 0xff };
enum ib_qp_state { IB_QPS_RESET = 0, IB_QPS_ERR = 6 };
enum ib_sig_type { IB_SIGNAL_ALL_WR = 0 };
enum ib_wc_status { IB_WC_SUCCESS = 0, IB_WC_WR_FLUSH_ERR = 5 };
enum ib_wc_opcode { IB_WC_RECV = 1 << 7 };
enum ib_poll_context { IB_POLL_DIRECT = 3 };
enum { IB_QP_STATE = 1, IB_SEND_SIGNALED = 1 << 1 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct {
  struct task_struct* group_leader;
  char comm[16];
};

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__bpf_map_elem {
  struct bpf_iter_meta* meta;
  void* key;
  void* value;
};

struct list_head {
  struct list_head* next;
};

// Linux 6.4 replaced a module's two layouts with one block for each type of memory.
struct module_layout {
  void* base;
  unsigned int size;
  unsigned int text_size;
  unsigned int ro_after_init_size;
};

struct module_memory {
  void* base;
  unsigned int size;
};

struct module {
  char name[56];
  struct module_layout core_layout;
  struct module_layout init_layout;
  struct module_memory mem[7];
  struct list_head target_list;  // of the modules that it imports from
};

struct module_use {
  struct list_head target_list;
  struct module* target;
};

struct kmem_cache {
  unsigned int object_size;
};

// Only the offsets of the counters in the structs below are used.
typedef struct refcount_struct {
} refcount_t;
struct kref {};

struct ib_device_ops {
  struct module* owner;
  void* post_send;
  void* post_recv;
  void* poll_cq;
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
  int num_comp_vectors;
  refcount_t refcount;
};

struct ib_gid_attr {
  struct ib_device* device;
};

struct ib_gid_table_entry {
  struct kref kref;
  struct ib_gid_attr attr;
  enum gid_table_entry_state state;
};

struct ib_event_handler {
  struct ib_device* device;
  void* handler;
};

struct ib_client {
  void* add;
  void* remove;
};

struct ib_mad_agent {
  struct ib_device* device;
  void* recv_handler;
  void* send_handler;
};

struct ib_mad_agent_private {
  struct ib_mad_agent agent;
};

struct ib_cm_id {
  void* cm_handler;
  struct ib_device* device;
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

struct ib_wc {
  __u64 wr_id;
  enum ib_wc_status status;
  enum ib_wc_opcode opcode;
  struct ib_qp* qp;
};

struct ib_cq {
  struct ib_wc* wc;  // null unless the RDMA core polls this CQ
  enum ib_poll_context poll_ctx;
  __u8 shared : 1;
};

struct ib_qp {
  struct ib_device* device;
  struct ib_cq* send_cq;
  struct ib_cq* recv_cq;
  struct ib_srq* srq;
  enum ib_qp_type qp_type;
};

struct ib_qp_init_attr {
  enum ib_sig_type sq_sig_type;
};

struct ib_qp_attr {
  enum ib_qp_state qp_state;
};

struct ib_send_wr {
  struct ib_send_wr* next;
  __u64 wr_id;
  int send_flags;
};

struct ib_recv_wr {
  struct ib_recv_wr* next;
  __u64 wr_id;
};

struct rdma_rw_ctx {
  __u32 nr_ops;
  __u8 type;
};

// Only the sizes of the next three structs are used.
struct ib_sge {};
struct ib_rdma_wr {};
struct rdma_rw_reg_ctx {};

struct rdma_id_private {
  struct rdma_restrack_entry res;
};

struct rdma_cm_event {
  enum rdma_cm_event_type event;
};

#pragma clang attribute pop
