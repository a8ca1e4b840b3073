// Follows each rdma_rw_ctx, which a storage target sets up for each RDMA read or write. They are too many for
// the ring buffer, so a record is sent only for a second init, and for a context that outlives its QP.
#pragma once

#include "queues.bpf.h"

enum { RDMA_RW_SINGLE_WR, RDMA_RW_MULTI_WR, RDMA_RW_MR, RDMA_RW_SIG_MR };

struct rw_context {
  __u64 qp;
  __u64 stack;
  __u64 bytes;
  __u64 unsure_after_ns;  // a kprobe that is missed after this time may have been the context's destroy
};

MAP(rw_contexts, HASH, __u64, struct rw_context, 1 << 16, 0);

// The memory that an init has allocated, which is lost if the context is never destroyed.
static __always_inline __u64 bytes_of(__u64 context, __u32 segments) {
  HEAD(rdma_rw_ctx, head, context, type);
  const __u64 operations = head->nr_ops;
  const __u8 type = head->type;
  if (type == RDMA_RW_SINGLE_WR || type > RDMA_RW_SIG_MR)
    return 0;  // the later types only map memory for DMA
  if (type != RDMA_RW_MULTI_WR) return operations * bpf_core_type_size(struct rdma_rw_reg_ctx);
  return (__u64)segments * bpf_core_type_size(struct ib_sge) +
         operations * bpf_core_type_size(struct ib_rdma_wr);
}

static __always_inline void send_rw_context(enum record_type type, const struct rw_context* context,
                                            __u64 second_stack) {
  if (counters.last_missed_kprobe_ns > context->unsure_after_ns) return;
  struct rw_record* record = begin_record(type, sizeof *record);
  if (!record) return;
  record->head.stack = context->stack;
  record->head.value = (__s64)context->bytes;
  record->head.device = POINTER(ib_qp, context->qp, device);
  fill_ref(&record->head.subject, RESOURCE_qp, context->qp);
  record->second_stack = second_stack;
  send_record(record);
}

// Returns whether the QP has a queue.
static __always_inline int count_rw_context(__u64 qp, __s64 step) {
  struct queue* queue = queue_of(qp);
  if (queue) __sync_fetch_and_add(&queue->rw_contexts, step);
  return queue != 0;
}

static __always_inline int begin_init(struct pt_regs* ctx) {
  return keep_for_return(ctx, PT_REGS_PARM1(ctx), PT_REGS_PARM2(ctx), (__u32)PT_REGS_PARM5(ctx));
}

static __always_inline int finish_init(struct pt_regs* ctx, _Bool has_signature) {
  struct pending call;
  if ((int)PT_REGS_RC(ctx) < 0 || !take_from_entry(ctx, &call)) return 0;
  const __u64 address = call.values[0], qp = call.values[1], segments = call.values[2];
  const struct rw_context context = {
      .qp = qp,
      .stack = cached_stack(ctx, PT_REGS_IP(ctx), PT_REGS_SP(ctx)),
      .bytes = bytes_of(address, segments),
      .unsure_after_ns = has_signature || by_kprobes ? bpf_ktime_get_ns() : ~0ULL};
  if (!count_rw_context(qp, 1)) {  // the QP is older than the watch
    add_queue(qp, 0);
    count_rw_context(qp, 1);
  }
  if (bpf_map_update_elem(&rw_contexts, &address, &context, BPF_NOEXIST) == 0) return 0;
  struct rw_context* first = bpf_map_lookup_elem(&rw_contexts, &address);
  if (first) {
    send_rw_context(RECORD_RW_REINIT, first, current_stack(ctx));
    count_rw_context(first->qp, -1);
  }
  if (bpf_map_update_elem(&rw_contexts, &address, &context, BPF_ANY))
    __sync_fetch_and_add(&counters.full_maps, 1);
  return 0;
}

static __always_inline int forget_rw_context(__u64 address) {
  const struct rw_context* context = bpf_map_lookup_elem(&rw_contexts, &address);
  if (!context) return 0;
  count_rw_context(context->qp, -1);
  bpf_map_delete_elem(&rw_contexts, &address);
  return 0;
}

// A missed init only hides a context, but a missed destroy would be a false alarm, so this uses fentry.
FENTRY(rdma_rw_ctx_destroy) { return forget_rw_context(argument(ctx, 0)); }
FENTRY(rdma_rw_ctx_destroy_bvec) { return forget_rw_context(argument(ctx, 0)); }
// This destroy has too many arguments for fentry. Where a kprobe sees the destroy, a context is not reported
// after a missed kprobe.
KPROBE(rdma_rw_ctx_destroy_signature) { return forget_rw_context(PT_REGS_PARM1(ctx)); }

KPROBE(rdma_rw_ctx_init) { return begin_init(ctx); }
KRETPROBE(rdma_rw_ctx_init) { return finish_init(ctx, 0); }
KPROBE(rdma_rw_ctx_init_bvec) { return begin_init(ctx); }
KRETPROBE(rdma_rw_ctx_init_bvec) { return finish_init(ctx, 0); }
KPROBE(rdma_rw_ctx_signature_init) { return begin_init(ctx); }
KRETPROBE(rdma_rw_ctx_signature_init) { return finish_init(ctx, 1); }

static long send_if_orphaned(void* map, const __u64* address, const struct rw_context* context,
                             const __u64* qp) {
  if (context->qp != *qp) return 0;
  send_rw_context(RECORD_RW_ORPHANED, context, 0);
  bpf_map_delete_elem(map, address);
  return 0;
}

// Called when the driver has destroyed the QP, but before the QP's memory is freed.
static __always_inline void close_queue(__u64 qp) {
  const struct queue* queue = queue_of(qp);
  if (queue && queue->rw_contexts > 0) bpf_for_each_map_elem(&rw_contexts, send_if_orphaned, &qp, 0);
  send_final_counts(qp);
  mark_dead(qp);
}
