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

[[gnu::always_inline]] inline Queue* find_queue_quickly(const Cq& cq, std::uint32_t number) {
  if (Queue* last = last_queue; number_shortcuts.leads_to(cq.number_base + number, last)) [[likely]]
    return last;
  return last_queue = number_shortcuts.find(cq.number_base + number);
}

// The fast path: a successful receive or oldest send, on a queue whose lock is biased to this thread. Returns
// false if `account` must handle the completion.
[[gnu::always_inline]] inline bool account_quickly(const Cq& cq, Queue* queue, std::uint64_t wr_id,
                                                   bool is_receive) {
  if (queue == nullptr || !queue->polling.try_enter()) [[unlikely]]
    return false;
  bool is_handled = false;
  if (is_receive) {
    Posted* posted = next_receive(*queue, wr_id);
    is_handled = posted == nullptr || posted->time == region_clock.load(relaxed);
    if (is_handled) {
      ++queue->receives_completed;
      retire_receive(*queue, posted);
    }
  } else if (const std::uint64_t tail = queue->tail.load(relaxed);
             tail < queue->head.load(std::memory_order_acquire) && &cq == queue->send_cq &&
             !queue->is_untracked.load(relaxed)) [[likely]] {
    const Sent& sent = queue->at(tail);
    is_handled = sent.wr_id == wr_id && sent.signaled && !sent.counted;
    if (is_handled) [[likely]] {
      ++queue->sends_completed;
      queue->tail.store(tail + 1, std::memory_order_release);
    }
  }
  queue->polling.leave();
  return is_handled;
}

[[gnu::always_inline]] inline bool account_quickly(const Cq& cq, const ibv_wc& completion) {
  return completion.status == IBV_WC_SUCCESS &&
         account_quickly(cq, find_queue_quickly(cq, completion.qp_num), completion.wr_id,
                         (completion.opcode & IBV_WC_RECV) != 0);
}

// Opens the shortcut for the QP's next completion.
Queue* find_queue(const Cq& cq, std::uint32_t number) {
  Queue* queue = queues_by_number.find(key_in(cq.device, number));
  if (queue != nullptr)
    number_shortcuts.open(cq.number_base + number, *queue,
                          [&] { return !queue->is_destroyed.load(relaxed); });
  return queue;
}

void account_slowly(Cq& cq, const ibv_wc& completion) {
  if (Queue* queue = find_queue(cq, completion.qp_num)) {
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

[[gnu::noinline]] int account_all(Cq& cq, const ibv_cq& plain, const ibv_wc* completions, int count,
                                  int max_count) {
  for (int i = 0; i < count; ++i) {
    if (!account_quickly(cq, completions[i])) [[unlikely]]
      account_slowly(cq, completions[i]);
  }
  if (count > 0) extend_run(cq, count);
  if (count >= 0 && count < max_count) note_drain(cq, plain, Api::ibv_poll_cq_);
  return count;
}

[[gnu::noinline]] int poll_slowly(ibv_cq* plain, int max_count, ibv_wc* completions, const void* caller) {
  constexpr Api api = Api::ibv_poll_cq_;
  Cq* cq = check_and_open(cq_shortcuts, plain, Resource::cq, api);
  if (cq == nullptr) return call_original(slot_original(api, word(plain)), plain, max_count, completions);
  emit_if_cq_lives_on(cq);
  const int count = call_original(cq->poll, plain, max_count, completions);
  account_all(*cq, *plain, completions, count, max_count);
  // This comes after the accounts, so that the injected error is not blamed on the program.
  if (injects_faults) spoil(*cq, completions, count, caller);
  return count;
}

[[gnu::noinline]] void account_current_slowly(ibv_cq_ex& extended, Cq& cq) {
  Queue* queue = cq.gives_qp_num ? find_queue(cq, ibv_wc_read_qp_num(&extended)) : cq.only_queue;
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

// Accounts for what ibv_start_poll or ibv_next_poll has returned, and returns that.
[[gnu::always_inline]] inline int account_current(ibv_cq_ex& extended, Cq& cq, int result) {
  if (result != 0) {
    if (result == ENOENT) note_drain(cq, *ibv_cq_ex_to_cq(&extended), Api::ibv_start_poll_);
    return result;
  }
  extend_run(cq, 1);
  Queue* queue = cq.gives_qp_num ? find_queue_quickly(cq, ibv_wc_read_qp_num(&extended)) : cq.only_queue;
  if (queue == nullptr || extended.status != IBV_WC_SUCCESS ||
      !account_quickly(cq, queue, extended.wr_id,
                       &cq == queue->receive_cq && (ibv_wc_read_opcode(&extended) & IBV_WC_RECV) != 0))
      [[unlikely]]
    account_current_slowly(extended, cq);
  return 0;
}

[[gnu::noinline]] int start_poll_slowly(ibv_cq_ex* extended, ibv_poll_cq_attr* attributes) {
  const bool is_ours = check_and_open(cq_shortcuts, extended, Resource::cq, Api::ibv_start_poll_) != nullptr;
  // Even a destroyed or inherited CQ must reach its provider's functions.
  Cq& cq = *detail_of<Cq>(handles.find(word(extended)));
  if (is_ours) emit_if_cq_lives_on(&cq);
  check_names_qps(cq);
  const int result = call_original(cq.start_poll, extended, attributes);
  return is_ours ? account_current(*extended, cq, result) : result;
}

int start_poll(ibv_cq_ex* extended, ibv_poll_cq_attr* attributes) {
  Cq* cq = cq_shortcuts.find(word(extended));
  if (cq == nullptr || cq->has_lost_sends.load(relaxed) || (!cq->gives_qp_num && cq->only_queue == nullptr))
      [[unlikely]]
    return start_poll_slowly(extended, attributes);
  return account_current(*extended, *cq, call_original(cq->start_poll, extended, attributes));
}

int next_poll(ibv_cq_ex* extended) {
  Cq* cq = cq_shortcuts.find(word(extended));
  if (cq == nullptr) [[unlikely]] {
    const Handle* handle = handles.find(word(extended));
    cq = detail_of<Cq>(handle);
    if (!is_usable(handle)) return call_original(cq->next_poll, extended);
  }
  return account_current(*extended, *cq, call_original(cq->next_poll, extended));
}

template <class Function>
AnyFunction swap_in_hook(Function*& pointer, Function* hook) {
  return reinterpret_cast<AnyFunction>(reinterpret_cast<void*>(std::exchange(pointer, hook)));
}

}  // namespace

int poll_cq(ibv_cq* plain, int max_count, ibv_wc* completions) {
  Cq* cq = cq_shortcuts.find(word(plain));
  if (cq == nullptr || cq->has_lost_sends.load(relaxed)) [[unlikely]]
    return poll_slowly(plain, max_count, completions, __builtin_return_address(0));
  const int count = call_original(cq->poll, plain, max_count, completions);
  if (count > 1 || count < 0 || (count == 1 && !account_quickly(*cq, *completions)))
    return account_all(*cq, *plain, completions, count, max_count);
  extend_run(*cq, count);
  if (count < max_count) note_drain(*cq, *plain, Api::ibv_poll_cq_);
  return count;
}

void hook_extended_cq(ibv_cq_ex& extended, Cq& cq) {
  cq.start_poll = swap_in_hook(extended.start_poll, start_poll);
  cq.next_poll = swap_in_hook(extended.next_poll, next_poll);
}

}  // namespace rdmasan::shim
