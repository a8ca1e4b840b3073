#include "shim/datapath/anomalies.hpp"
#include "shim/datapath/data_hooks.hpp"
#include "shim/objects/contexts.hpp"

namespace rdmasan::shim {
namespace {

struct Completion {
  std::uint64_t wr_id;
  ibv_wc_status status;
  bool says_receive;  // only a successful one can say
};

// Frees the slot of the send that has completed, and all before it. A failed send completes even if
// unsignaled.
bool retire(Queue& queue, const Completion& completion, Sent& retired) {
  if (queue.is_blind.load(relaxed)) return false;
  std::int64_t counted = 0;
  for (std::uint64_t i = queue.tail.load(relaxed), end = queue.head.load(std::memory_order_acquire); i < end;
       ++i) {
    const Sent& sent = queue.at(i);
    counted += sent.counted ? 1 : 0;
    if (sent.wr_id != completion.wr_id || (!sent.signaled && completion.status == IBV_WC_SUCCESS)) continue;
    retired = sent;
    queue.tail.store(i + 1, std::memory_order_release);
    if (counted > 0) queue.send_cq->uncollected.fetch_sub(counted, relaxed);
    return true;
  }
  return false;
}

void account(Completions& cq, Queue& queue, const Completion& completion, Api api) {
  const bool succeeded = completion.status == IBV_WC_SUCCESS;
  if (queue.is_dead.load(relaxed)) [[unlikely]] {
    if (succeeded) emit_anomaly(queue, api, {.anomaly = Anomaly::dead_qp_completed}, queue.handle);
    return;
  }
  const Locked locked(queue.polling);
  const bool may_be_send = &cq == queue.send_cq && !(succeeded && completion.says_receive);
  Sent sent{};
  const bool was_sent = may_be_send && retire(queue, completion, sent);
  const bool is_send = was_sent || (may_be_send && (succeeded || queue.receive_cq != &cq));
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
  emit_anomaly(queue, api,
               {.anomaly = Anomaly::first_error,
                .value = completion.status,
                .limit = is_send ? sent.opcode : ~std::uint64_t{0},
                .detail = sent.length},
               static_cast<const Handle*>(sent.needs[0]));
}

// Success of the oldest send, or of a receive, on the caller's own queue. False if `account` must see to it.
[[gnu::always_inline]] inline bool account_usual(const Completions& cq, const ibv_wc& completion) {
  Queue* queue = queues_by_number.search(key_in(cq.device, completion.qp_num));
  if (queue == nullptr || completion.status != IBV_WC_SUCCESS || queue->is_dead.load(relaxed) ||
      !queue->polling.try_enter()) [[unlikely]]
    return false;
  bool is_usual = (completion.opcode & IBV_WC_RECV) != 0;
  if (is_usual) {
    ++queue->receives_completed;
  } else if (const std::uint64_t tail = queue->tail.load(relaxed);
             tail < queue->head.load(std::memory_order_acquire) && &cq == queue->send_cq &&
             !queue->is_blind.load(relaxed)) {
    const Sent& sent = queue->at(tail);
    is_usual = sent.wr_id == completion.wr_id && sent.signaled && !sent.counted;
    if (is_usual) [[likely]] {
      ++queue->sends_completed;
      queue->tail.store(tail + 1, std::memory_order_release);
    }
  }
  queue->polling.leave();
  return is_usual;
}

[[gnu::noinline]] void account_any(Completions& cq, const ibv_wc& completion) {
  if (Queue* queue = queues_by_number.find(key_in(cq.device, completion.qp_num))) {
    account(cq, *queue, {completion.wr_id, completion.status, (completion.opcode & IBV_WC_RECV) != 0},
            Api::ibv_poll_cq_);
  }
}

[[gnu::noinline]] Completions* check_unusual_cq(ibv_cq* plain) {
  Completions* cq = detail_of<Completions>(check_handle(word(plain), Resource::cq, Api::ibv_poll_cq_));
  emit_if_cq_lives_on(cq);
  return cq;
}

void account_current(ibv_cq_ex& extended, Completions& cq) {
  Queue* queue = cq.gives_qp_num ? queues_by_number.find(key_in(cq.device, ibv_wc_read_qp_num(&extended)))
                                 : cq.only_queue;
  if (queue == nullptr) return;
  const bool says_receive =
      extended.status == IBV_WC_SUCCESS && (ibv_wc_read_opcode(&extended) & IBV_WC_RECV) != 0;
  account(cq, *queue, {extended.wr_id, extended.status, says_receive}, Api::ibv_start_poll_);
}

int start_poll(ibv_cq_ex* extended, ibv_poll_cq_attr* attributes) {
  const bool is_ours = check_handle(word(extended), Resource::cq, Api::ibv_start_poll_) != nullptr;
  // Even a dead or inherited CQ must find its provider's functions.
  Completions& cq = *detail_of<Completions>(handles.find(word(extended)));
  if (is_ours) emit_if_cq_lives_on(&cq);
  const int result = call_original(cq.start_poll, extended, attributes);
  if (result == 0 && is_ours) account_current(*extended, cq);
  return result;
}

int next_poll(ibv_cq_ex* extended) {
  const Handle* handle = handles.find(word(extended));
  Completions& cq = *detail_of<Completions>(handle);
  const int result = call_original(cq.next_poll, extended);
  if (result == 0 && is_usable(handle)) account_current(*extended, cq);
  return result;
}

template <class Function>
AnyFunction replace(Function*& pointer, Function* hook) {
  return reinterpret_cast<AnyFunction>(reinterpret_cast<void*>(std::exchange(pointer, hook)));
}

}  // namespace

int poll_cq(ibv_cq* plain, int max_count, ibv_wc* completions) {
  Completions* cq = usual_detail<Completions>(plain, Resource::cq);
  if (cq == nullptr || cq->has_lost_sends.load(relaxed)) [[unlikely]] {
    cq = check_unusual_cq(plain);
    if (cq == nullptr)
      return call_original(slot_original(Api::ibv_poll_cq_, word(plain)), plain, max_count, completions);
  }
  const int count = call_original(cq->poll, plain, max_count, completions);
  for (int i = 0; i < count; ++i) {
    if (!account_usual(*cq, completions[i])) [[unlikely]]
      account_any(*cq, completions[i]);
  }
  return count;
}

void hook_extended_cq(ibv_cq_ex& extended, Completions& cq) {
  cq.start_poll = replace(extended.start_poll, start_poll);
  cq.next_poll = replace(extended.next_poll, next_poll);
}

}  // namespace rdmasan::shim
