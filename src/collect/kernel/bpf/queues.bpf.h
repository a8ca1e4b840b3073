// Counts the work requests of each QP. No function of the RDMA core sees a post, so the collector attaches
// the driver_* programs to the functions that each device's ops point to.
#pragma once

#include "kprobes.bpf.h"
#include "objects.bpf.h"

enum { MAX_CHAINED = 1 << 16 };

MAP(queues, HASH, __u64, struct queue, 1 << 18, BPF_F_NO_PREALLOC);
MAP_READER(queues)
MAP(probed_devices, HASH, __u64, __u8, 1024, 0);  // the collector adds a device once its driver has probes

static __always_inline struct queue* queue_of(__u64 qp) { return bpf_map_lookup_elem(&queues, &qp); }

static __noinline int add_queue(__u64 qp, __u32 flags) {
  struct queue queue = {.created_ns = bpf_ktime_get_ns(), .flags = flags};
  queue.send_cq = POINTER(ib_qp, qp, send_cq);
  queue.receive_cq = POINTER(ib_qp, qp, recv_cq);
  if (FIELD(ib_qp, qp, qp_type) <= IB_QPT_GSI) queue.flags |= QUEUE_OF_MAD_LAYER;
  if (POINTER(ib_qp, qp, srq)) queue.flags |= QUEUE_HAS_SRQ;
  if (!POINTER(ib_cq, queue.receive_cq, wc)) queue.flags |= QUEUE_SELF_POLLED;
  if (POINTER(ib_cq, queue.send_cq, wc) && FIELD(ib_cq, queue.send_cq, poll_ctx) == IB_POLL_DIRECT) {
    queue.flags |= QUEUE_SENDS_POLLED_DIRECTLY;
  }
  if (!POINTER(ib_cq, queue.send_cq, wc)) queue.flags |= QUEUE_SENDS_SELF_POLLED;
  struct ib_cq* receive_cq = (struct ib_cq*)queue.receive_cq;
  if (BPF_CORE_READ_BITFIELD_PROBED(receive_cq, shared)) queue.flags |= QUEUE_RECEIVE_CQ_SHARED;
  if (bpf_map_update_elem(&queues, &qp, &queue, BPF_ANY)) __sync_fetch_and_add(&counters.full_maps, 1);
  return 0;
}

FEXIT(ib_create_qp_kernel) {
  const __u64 qp = result(ctx);
  if (is_error(qp)) return 0;
  const __u64 device = POINTER(ib_qp, qp, device);
  __u32 flags = bpf_map_lookup_elem(&probed_devices, &device) ? QUEUE_COUNTED : 0;
  if (FIELD(ib_qp_init_attr, argument(ctx, 1), sq_sig_type) == IB_SIGNAL_ALL_WR) flags |= QUEUE_SIGNALS_ALL;
  return add_queue(qp, flags);
}

// While the session runs, the collector reads only the queues that have failed, with the query below.
static __noinline int mark_failed(__u64 qp, struct queue* queue) {
  queue->failed_ns = bpf_ktime_get_ns();
  struct record* record = begin_record(RECORD_QUEUE_FAILED, sizeof *record);
  if (!record) return 0;
  record->subject.address = qp;
  send_record(record);
  return 0;
}

struct queue queue_read;

QUERY(queue) {
  const struct queue* queue = queue_of(ctx->args[0]);
  if (queue) queue_read = *queue;
  return queue != 0;
}

FEXIT(_ib_modify_qp) {
  struct queue* queue = queue_of(argument(ctx, 0));
  if (queue && (int)result(ctx)) queue->flags |= QUEUE_DRAIN_FAILED;
  if (!queue || (int)result(ctx) || !(argument(ctx, 2) & IB_QP_STATE)) return 0;
  const enum ib_qp_state state = FIELD(ib_qp_attr, argument(ctx, 1), qp_state);
  if (state == IB_QPS_ERR && !queue->failed_ns) mark_failed(argument(ctx, 0), queue);
  if (state == IB_QPS_RESET) {  // a reset drops all work requests without completing them
    queue->sends = queue->receives = (struct work_counts){};
    queue->signaled = queue->awaited_send = queue->failed_ns = 0;
    queue->flags &= ~(QUEUE_SENDS_DRAINED | QUEUE_RECEIVES_DRAINED);
  }
  return 0;
}

static __always_inline void begin_drain(__u64 qp) {
  struct queue* queue = all_checks ? queue_of(qp) : 0;
  if (queue) queue->flags &= ~QUEUE_DRAIN_FAILED;
}

// A drain returns at once, with nothing drained, if it cannot move the QP to the error state or post its
// marker.
static __always_inline void mark_drained(__u64 qp, __u32 flag) {
  struct queue* queue = all_checks ? queue_of(qp) : 0;
  if (queue && !(queue->flags & QUEUE_DRAIN_FAILED)) queue->flags |= flag;
}

struct chain {
  __u64 request;
  __u64 last_id;  // the wr_id of the last receive, or of the last signaled send
  __u64 length;
  __u64 signaled;
  // A test of `signaled` would make the verifier follow each of its values through the loop.
  __u64 has_signaled;
};

static long follow_send(__u64 index __attribute__((unused)), struct chain* chain) {
  if (!chain->request) return 1;
  chain->length++;
  HEAD(ib_send_wr, request, chain->request, send_flags);
  if (request->send_flags & IB_SEND_SIGNALED) {
    chain->signaled++;
    chain->has_signaled = 1;
    chain->last_id = request->wr_id;
  }
  chain->request = (__u64)request->next;
  return !chain->request;
}

static long follow_receive(__u64 index __attribute__((unused)), struct chain* chain) {
  if (!chain->request) return 1;
  chain->length++;
  HEAD(ib_recv_wr, request, chain->request, wr_id);
  chain->last_id = request->wr_id;
  chain->request = (__u64)request->next;
  return !chain->request;
}

static __always_inline void count_sends(struct queue* queue, __u64 first, __s64 sign) {
  struct chain chain = {.request = first};
  bpf_loop(MAX_CHAINED, follow_send, &chain, 0);
  if (chain.has_signaled) queue->awaited_send = sign > 0 ? chain.last_id : 0;
  __sync_fetch_and_add(&queue->sends.posted, sign * chain.length);
  __sync_fetch_and_add(&queue->signaled,
                       sign * (queue->flags & QUEUE_SIGNALS_ALL ? chain.length : chain.signaled));
}

static __always_inline __u64 count_receives(struct queue* queue, __u64 first, __s64 sign) {
  struct chain chain = {.request = first};
  bpf_loop(MAX_CHAINED, follow_receive, &chain, 0);
  __sync_fetch_and_add(&queue->receives.posted, sign * chain.length);
  return chain.last_id;
}

// On a CQ that the core polls, wr_id points to a struct ib_cqe, which begins with the completion callback.
static __always_inline __u64 callback_of(__u64 wr_id) { return read_word(wr_id); }

static __always_inline int send_if_dead(struct pt_regs* ctx) {
  const __u64 qp = PT_REGS_PARM1(ctx);
  return unmark_dead(qp) ? send_about(RECORD_POSTED_TO_DEAD, 0, RESOURCE_qp, qp, current_stack(ctx), 0) : 0;
}

// A chain is counted on entry, because by the return the caller may have reused it.
KPROBE(driver_post_send) {
  struct queue* queue = queue_of(PT_REGS_PARM1(ctx));
  keep_for_return(ctx, PT_REGS_PARM1(ctx), PT_REGS_PARM3(ctx), 1);
  if (!queue) return send_if_dead(ctx);
  count_sends(queue, PT_REGS_PARM2(ctx), 1);
  return 0;
}

KPROBE(driver_post_recv) {
  struct queue* queue = queue_of(PT_REGS_PARM1(ctx));
  keep_for_return(ctx, PT_REGS_PARM1(ctx), PT_REGS_PARM3(ctx), 0);
  if (!queue) return send_if_dead(ctx);
  queue->last_receive_id = count_receives(queue, PT_REGS_PARM2(ctx), 1);
  if (!queue->receive_done) queue->receive_done = callback_of(queue->last_receive_id);
  return 0;
}

// The return of both kinds of post. After an error, the driver has not taken the requests from *bad_wr on.
KRETPROBE(driver_post) {
  struct pending call;
  if ((int)PT_REGS_RC(ctx) == 0 || !take_from_entry(ctx, &call)) return 0;
  const __u64 qp = call.values[0], refused = read_word(call.values[1]), is_send = call.values[2];
  struct queue* queue = queue_of(qp);
  if (!queue) return 0;
  queue->flags |= QUEUE_DRAIN_FAILED;
  if (is_send) {
    count_sends(queue, refused, -1);
  } else {
    count_receives(queue, refused, -1);
  }
  return 0;
}

KPROBE(driver_poll_cq) { return keep_for_return(ctx, PT_REGS_PARM1(ctx), PT_REGS_PARM3(ctx), 0); }

static long count_completion(__u64 index, const struct pending* call) {
  const __u64 cq = call->values[0], completions = call->values[1];
  HEAD(ib_wc, completion, completions + index * bpf_core_type_size(struct ib_wc), qp);
  const __u64 qp = (__u64)completion->qp, id = completion->wr_id;
  const enum ib_wc_status status = completion->status;
  struct queue* queue = queue_of(qp);
  if (!queue) return 0;
  const int was_awaited = id && id == queue->awaited_send;
  if (was_awaited) queue->awaited_send = 0;
  int is_receive = cq == queue->receive_cq;
  if (queue->send_cq == queue->receive_cq && status == IB_WC_SUCCESS) {
    is_receive = (completion->opcode & IB_WC_RECV) != 0;
  } else if (queue->send_cq == queue->receive_cq && (queue->flags & QUEUE_SELF_POLLED)) {
    // The opcode of a failed completion is undefined, and this owner's wr_id may mean anything. If it polls
    // all its flushes, both counts come out right in the end.
    const struct work_counts* receives = &queue->receives;
    is_receive = !was_awaited && receives->completed + receives->flushed < receives->posted;
  } else if (queue->send_cq == queue->receive_cq) {
    // Here a receive is recognised by its callback. A drain's marker has a callback of its own, but it is the
    // last receive that was posted.
    is_receive = id && (id == queue->last_receive_id ||
                        (queue->receive_done && callback_of(id) == queue->receive_done));
  }
  struct work_counts* counts = is_receive ? &queue->receives : &queue->sends;
  __sync_fetch_and_add(status == IB_WC_WR_FLUSH_ERR ? &counts->flushed : &counts->completed, 1);
  if (status != IB_WC_SUCCESS && !queue->failed_ns) mark_failed(qp, queue);
  return 0;
}

struct polls polls[1 << POLLS_BITS];

KRETPROBE(driver_poll_cq) {
  struct pending call;
  const int count = (int)PT_REGS_RC(ctx);
  if (count <= 0 || !take_from_entry(ctx, &call)) return 0;
  bpf_loop(count, count_completion, &call, 0);
  polls[SLOT_OF(call.values[0], POLLS_BITS)].counted_cq = call.values[0];
  return 0;
}

// The core fires this after each poll of its own. So it shows on which CQ a kprobe was missed, and the counts
// of all other such CQs stay exact.
TRACEPOINT(cq_poll) {
  const __u64 cq = ctx->args[0];
  if ((int)ctx->args[2] <= 0) return 0;
  struct polls* own = &polls[SLOT_OF(cq, POLLS_BITS)];
  if (own->counted_cq != cq) own->last_miss_ns = bpf_ktime_get_ns();
  own->counted_cq = 0;
  return 0;
}

static __noinline int send_final_counts(__u64 qp) {
  const struct queue* queue = queue_of(qp);
  if (!queue) return 0;
  struct queue_record* record = begin_record(RECORD_QUEUE, sizeof *record);
  if (record) {
    record->head.subject.address = qp;
    record->head.value = (__s64)counters.last_missed_kprobe_ns;
    record->queue = *queue;
    send_record(record);
  }
  bpf_map_delete_elem(&queues, &qp);
  return 0;
}
