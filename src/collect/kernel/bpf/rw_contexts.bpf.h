// rdma_rw_ctx, one for each RDMA read or write of a target. Only a second init and a survivor reach the ring.
#pragma once

#include "queues.bpf.h"

enum { RDMA_RW_SINGLE_WR, RDMA_RW_MULTI_WR };  // the rest use MRs

struct rw_context {
  __u64 qp;
  __u64 stack;
  __u64 bytes;
  __u64 doubted_after;  // a blind spot later than this may have hidden its destroy
};

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1 << 16);
  __type(key, __u64);
  __type(value, struct rw_context);
} rw_contexts SEC(".maps");

static __always_inline __u64 bytes_of(__u64 context, __u32 segments) {
  const __u64 operations = FIELD(rdma_rw_ctx, context, nr_ops);
  const __u8 type = FIELD(rdma_rw_ctx, context, type);
  if (type == RDMA_RW_SINGLE_WR) return 0;
  if (type != RDMA_RW_MULTI_WR) return operations * bpf_core_type_size(struct rdma_rw_reg_ctx);
  return (__u64)segments * bpf_core_type_size(struct ib_sge) +
         operations * bpf_core_type_size(struct ib_rdma_wr);
}

static __always_inline void send_rw_context(enum record_type type, const struct rw_context* context,
                                            __u64 second_stack) {
  if (last_missed_kprobe_ns > context->doubted_after) return;
  struct rw_record* record = begin_record(type, sizeof *record);
  if (!record) return;
  record->head.stack = context->stack;
  record->head.value = (__s64)context->bytes;
  record->head.device = POINTER(ib_qp, context->qp, device);
  refer(&record->head.subject, KIND_QP, context->qp);
  record->second_stack = second_stack;
  send_record(record);
}

static __always_inline void count_rw_context(__u64 qp, __s64 step) {
  struct queue* queue = queue_of(qp);
  if (queue) __sync_fetch_and_add(&queue->rw_contexts, step);
}

static __always_inline int begin_init(struct pt_regs* ctx) {
  keep_for_return(ctx, PT_REGS_PARM1(ctx), PT_REGS_PARM2(ctx), (__u32)PT_REGS_PARM5(ctx));
  return 0;
}

static __always_inline int finish_init(struct pt_regs* ctx, _Bool has_signature) {
  struct pending call;
  if ((int)PT_REGS_RC(ctx) < 0 || !take_from_entry(ctx, &call)) return 0;
  const __u64 address = call.values[0];
  const struct rw_context context = {.qp = call.values[1],
                                     .stack = usual_stack(ctx, PT_REGS_IP(ctx), PT_REGS_SP(ctx)),
                                     .bytes = bytes_of(address, call.values[2]),
                                     .doubted_after = has_signature ? bpf_ktime_get_ns() : ~0ULL};
  struct rw_context* first = bpf_map_lookup_elem(&rw_contexts, &address);
  if (first) {
    send_rw_context(RECORD_RW_REINIT, first, current_stack(ctx));
    count_rw_context(first->qp, -1);
  }
  if (!queue_of(context.qp)) add_queue(context.qp, 0);  // it is older than the watch
  count_rw_context(context.qp, 1);
  if (bpf_map_update_elem(&rw_contexts, &address, &context, BPF_ANY)) __sync_fetch_and_add(&full_maps, 1);
  return 0;
}

static __always_inline int forget_rw_context(__u64 address) {
  const struct rw_context* context = bpf_map_lookup_elem(&rw_contexts, &address);
  if (!context) return 0;
  count_rw_context(context->qp, -1);
  bpf_map_delete_elem(&rw_contexts, &address);
  return 0;
}

// A missed init only hides a context. A missed destroy would be a false alarm, so that is not left to a
// kprobe.
ON_ENTRY(data, rdma_rw_ctx_destroy) { return forget_rw_context(argument(ctx, 0)); }
// This one has too many arguments for fentry, so its contexts are marked, and doubted after a blind spot.
SEC("kprobe/rdma_rw_ctx_destroy_signature")
int data_in_rw_destroy_signature(struct pt_regs* ctx) { return forget_rw_context(PT_REGS_PARM1(ctx)); }

SEC("kprobe/rdma_rw_ctx_init")
int births_data_in_rw_init(struct pt_regs* ctx) { return begin_init(ctx); }
SEC("kretprobe/rdma_rw_ctx_init")
int births_data_out_rw_init(struct pt_regs* ctx) { return finish_init(ctx, 0); }
SEC("kprobe/rdma_rw_ctx_signature_init")
int births_data_in_rw_signature_init(struct pt_regs* ctx) { return begin_init(ctx); }
SEC("kretprobe/rdma_rw_ctx_signature_init")
int births_data_out_rw_signature_init(struct pt_regs* ctx) { return finish_init(ctx, 1); }

static long send_if_orphaned(void* map, const __u64* address, const struct rw_context* context,
                             const __u64* qp) {
  if (context->qp != *qp) return 0;
  send_rw_context(RECORD_RW_ORPHANED, context, 0);
  bpf_map_delete_elem(map, address);
  return 0;
}

// Its destroy has succeeded, and its memory is still there.
static __always_inline void close_queue(__u64 qp) {
  const struct queue* queue = queue_of(qp);
  if (queue && queue->rw_contexts > 0) bpf_for_each_map_elem(&rw_contexts, send_if_orphaned, &qp, 0);
  send_final_counts(qp);
}
