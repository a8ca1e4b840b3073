#include "shim/datapath/anomalies.hpp"
#include "shim/datapath/data_hooks.hpp"
#include "shim/datapath/receives.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/objects/mishaps.hpp"
#include "shim/runtime/faults.hpp"

namespace rdmasan::shim {
namespace {

struct Completion {
  std::uint64_t wr_id;
  ibv_wc_status status;
  bool says_receive;  // the opcode is valid only in a successful completion
  std::uint32_t vendor_error;
  std::uint32_t written;  // how many bytes of a receive's buffers it is known to have used
};

// Frees the slots of the completed send and of those that it stands for, and returns whether that send was
// found. A failed send completes even if it is unsignaled.
bool retire(Queue& queue, const Completion& completion, Sent& retired) {
  if (queue.is_untracked.load(relaxed)) return false;
  std::int64_t counted = 0;
  const std::uint64_t tail = queue.tail.load(relaxed);
  for (std::uint64_t i = tail, end = queue.head.load(std::memory_order_acquire); i < end; ++i) {
    Sent& sent = queue.at(i);
    counted += sent.counted ? 1 : 0;
    if (sent.wr_id != completion.wr_id || (!sent.signaled && completion.status == IBV_WC_SUCCESS)) continue;
    retired = sent;
    // A send that has overtaken a signaled one frees only its own slot, and the oldest takes its place.
    if (queue.is_unordered && queue.at(tail).signaled) {
      counted = sent.counted ? 1 : 0;
      sent = queue.at(tail);
      i = tail;
    }
    queue.tail.store(i + 1, std::memory_order_release);
    if (counted > 0) queue.send_cq->uncollected.fetch_sub(counted, relaxed);
    return true;
  }
  return false;
}

void account(Cq& cq, Queue& queue, const Completion& completion, Api api) {
  const bool succeeded = completion.status == IBV_WC_SUCCESS;
  if (queue.is_destroyed.load(relaxed)) [[unlikely]] {
    if (succeeded) emit_anomaly(queue, api, {.anomaly = Anomaly::dead_qp_completed}, queue.handle);
    return;
  }
  const std::lock_guard locked(queue.polling);
  const bool may_be_send = &cq == queue.send_cq && !(succeeded && completion.says_receive);
  Sent sent{};
  const bool was_sent = may_be_send && retire(queue, completion, sent);
  const bool is_send = was_sent || (may_be_send && (succeeded || queue.receive_cq != &cq));
  if (Posted* posted = is_send ? nullptr : next_receive(queue, completion.wr_id)) {
    if (completion.status != IBV_WC_WR_FLUSH_ERR)
      check_completed_receive(queue, *posted, succeeded, completion.written, api);
    retire_receive(queue, posted);
  }
  if (completion.status == IBV_WC_WR_FLUSH_ERR) {
    ++(is_send ? queue.sends_flushed : queue.receives_flushed);
  } else {
    ++(is_send ? queue.sends_completed : queue.receives_completed);
  }
  if (succeeded && was_sent == is_send) [[likely]]
    return;

  if (is_send && !was_sent && queue.lost_at_reset > 0 && --queue.lost_at_reset == 0)
    emit_anomaly(queue, api, {.anomaly = Anomaly::lost_send_collected});
  if (succeeded) return;
  queue.in_error.store(true, relaxed);
  if (completion.status == IBV_WC_WR_FLUSH_ERR) return;
  FailedRequest failed{.status = completion.status, .length = sent.length};
  if (is_send) failed.opcode = sent.opcode;
  emit_anomaly(
      queue, api,
      {.anomaly = Anomaly::first_error, .numbers = failed.pack(), .vendor_error = completion.vendor_error},
      sent.needs[0]);
}

// The fast path: a successful receive or oldest send, on a queue whose lock is biased to this thread. Returns
// false if `account` must handle the completion.
[[gnu::always_inline]] inline bool account_fast(const Cq& cq, const ibv_wc& completion) {
  Queue* queue = queues_by_number.search(key_in(cq.device, completion.qp_num));
  if (queue == nullptr || completion.status != IBV_WC_SUCCESS || queue->is_destroyed.load(relaxed) ||
      !queue->polling.try_enter()) [[unlikely]]
    return false;
  bool is_handled = false;
  if ((completion.opcode & IBV_WC_RECV) != 0) {
    Posted* posted = next_receive(*queue, completion.wr_id);
    is_handled = posted == nullptr || posted->time == region_clock.load(relaxed);
    if (is_handled) {
      ++queue->receives_completed;
      retire_receive(*queue, posted);
    }
  } else if (const std::uint64_t tail = queue->tail.load(relaxed);
             tail < queue->head.load(std::memory_order_acquire) && &cq == queue->send_cq &&
             !queue->is_untracked.load(relaxed)) {
    const Sent& sent = queue->at(tail);
    is_handled = sent.wr_id == completion.wr_id && sent.signaled && !sent.counted;
    if (is_handled) [[likely]] {
      ++queue->sends_completed;
      queue->tail.store(tail + 1, std::memory_order_release);
    }
  }
  queue->polling.leave();
  return is_handled;
}

[[gnu::noinline]] void account_slowly(Cq& cq, const ibv_wc& completion) {
  if (Queue* queue = queues_by_number.find(key_in(cq.device, completion.qp_num))) {
    const bool has_data = completion.status == IBV_WC_SUCCESS && completion.opcode == IBV_WC_RECV;
    account(cq, *queue,
            {completion.wr_id, completion.status, (completion.opcode & IBV_WC_RECV) != 0,
             completion.vendor_err, has_data ? completion.byte_len : 0},
            Api::ibv_poll_cq_);
  }
}

[[gnu::noinline]] void spoil(const Cq& cq, ibv_wc* completions, int count, const void* caller) {
  for (int i = 0; i < count; ++i) {
    const Queue* queue = queues_by_number.find(key_in(cq.device, completions[i].qp_num));
    if (queue != nullptr && !queue->is_destroyed.load(relaxed))
      inject_mishaps(completions[i], as<ibv_qp>(queue->handle->key.load(relaxed)), caller);
  }
}

[[gnu::noinline]] Cq* diagnose_cq(ibv_cq* plain) {
  Cq* cq = detail_of<Cq>(check_handle(word(plain), Resource::cq, Api::ibv_poll_cq_));
  emit_if_cq_lives_on(cq);
  return cq;
}

[[gnu::always_inline]] inline void extend_run(Cq& cq, int count) {
  cq.run.store(cq.run.load(relaxed) + count, relaxed);
}

[[gnu::always_inline]] inline void note_drain(Cq& cq, const ibv_cq& plain, Api api) {
  const std::uint64_t run = cq.run.load(relaxed);
  cq.drains.store(cq.drains.load(relaxed) + 1, relaxed);
  cq.run.store(0, relaxed);
  if (run >= cq.size && cq.receives_can_overrun.load(relaxed)) [[unlikely]]
    check_filled_cq(cq, plain, api);
}

void account_current(ibv_cq_ex& extended, Cq& cq) {
  extend_run(cq, 1);
  Queue* queue = cq.gives_qp_num ? queues_by_number.find(key_in(cq.device, ibv_wc_read_qp_num(&extended)))
                                 : cq.only_queue;
  if (queue == nullptr) return;
  Completion completion{extended.wr_id, extended.status};
  if (extended.status == IBV_WC_SUCCESS) {
    const ibv_wc_opcode opcode = ibv_wc_read_opcode(&extended);
    completion.says_receive = (opcode & IBV_WC_RECV) != 0;
    if (opcode == IBV_WC_RECV) completion.written = cq.gives_length ? ibv_wc_read_byte_len(&extended) : 1;
  } else {
    completion.vendor_error = ibv_wc_read_vendor_err(&extended);
  }
  account(cq, *queue, completion, Api::ibv_start_poll_);
}

// ibv_poll_cq names the QP whatever the CQ's flags are, so only an extended poll makes a CQ blind.
void check_names_qps(Cq& cq) {
  if (cq.gives_qp_num || cq.only_queue != nullptr || cq.attached == 0 || cq.is_blind.load(relaxed)) return;
  cq.is_blind.store(true, relaxed);
  emit_gap(Gap::anonymous_completions);
}

int start_poll(ibv_cq_ex* extended, ibv_poll_cq_attr* attributes) {
  const bool is_ours = check_handle(word(extended), Resource::cq, Api::ibv_start_poll_) != nullptr;
  // Even a destroyed or inherited CQ must reach its provider's functions.
  Cq& cq = *detail_of<Cq>(handles.find(word(extended)));
  if (is_ours) emit_if_cq_lives_on(&cq);
  check_names_qps(cq);
  const int result = call_original(cq.start_poll, extended, attributes);
  if (result == 0 && is_ours) account_current(*extended, cq);
  if (result == ENOENT && is_ours) note_drain(cq, *ibv_cq_ex_to_cq(extended), Api::ibv_start_poll_);
  return result;
}

int next_poll(ibv_cq_ex* extended) {
  const Handle* handle = handles.find(word(extended));
  Cq& cq = *detail_of<Cq>(handle);
  const bool is_ours = is_usable(handle);
  const int result = call_original(cq.next_poll, extended);
  if (result == 0 && is_ours) account_current(*extended, cq);
  if (result == ENOENT && is_ours) note_drain(cq, *ibv_cq_ex_to_cq(extended), Api::ibv_start_poll_);
  return result;
}

template <class Function>
AnyFunction swap_in_hook(Function*& pointer, Function* hook) {
  return reinterpret_cast<AnyFunction>(reinterpret_cast<void*>(std::exchange(pointer, hook)));
}

}  // namespace

int poll_cq(ibv_cq* plain, int max_count, ibv_wc* completions) {
  Cq* cq = fast_path_detail<Cq>(plain, Resource::cq);
  if (cq == nullptr || cq->has_lost_sends.load(relaxed)) [[unlikely]] {
    cq = diagnose_cq(plain);
    if (cq == nullptr)
      return call_original(slot_original(Api::ibv_poll_cq_, word(plain)), plain, max_count, completions);
  }
  const int count = call_original(cq->poll, plain, max_count, completions);
  for (int i = 0; i < count; ++i) {
    if (!account_fast(*cq, completions[i])) [[unlikely]]
      account_slowly(*cq, completions[i]);
  }
  if (count > 0) extend_run(*cq, count);
  if (count >= 0 && count < max_count) note_drain(*cq, *plain, Api::ibv_poll_cq_);
  // This comes after the accounts, so that the injected error is not blamed on the program.
  if (injects_faults) [[unlikely]]
    spoil(*cq, completions, count, __builtin_return_address(0));
  return count;
}

void hook_extended_cq(ibv_cq_ex& extended, Cq& cq) {
  cq.start_poll = swap_in_hook(extended.start_poll, start_poll);
  cq.next_poll = swap_in_hook(extended.next_poll, next_poll);
}

}  // namespace rdmasan::shim
