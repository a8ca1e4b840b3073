#include "shim/datapath/data_hooks.hpp"
#include "shim/datapath/receives.hpp"
#include "shim/datapath/remote_keys.hpp"
#include "shim/datapath/sends.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/runtime/faults.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

bool carries_data(const ibv_send_wr& request) {
  return request.opcode != IBV_WR_LOCAL_INV && request.opcode != IBV_WR_BIND_MW &&
         request.opcode < IBV_WR_DRIVER1;
}

[[gnu::always_inline]] inline bool is_read_or_write(const ibv_send_wr& request) {
  return request.opcode <= IBV_WR_RDMA_WRITE_WITH_IMM || request.opcode == IBV_WR_RDMA_READ;
}

void check_remote_key(Queue& queue, const ibv_send_wr& request) {
  RemoteRange range{};
  if (request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    range = {request.wr.atomic.rkey, request.wr.atomic.remote_addr, sizeof(std::uint64_t)};
  } else if (is_read_or_write(request)) {
    range = {request.wr.rdma.rkey, request.wr.rdma.remote_addr};
    for (int i = 0; i < request.num_sge; ++i) range.length += request.sg_list[i].length;
  }
  check_remote_range(queue, range, Api::ibv_post_send_);
}

template <Api api, class Object>
[[gnu::noinline]] int post_receives_slowly(Object* object, ibv_recv_wr* first, ibv_recv_wr** refused,
                                           const void* caller) {
  Queue* queue = check_and_open(queue_shortcuts, object, row_of(api).subject, api);
  if (injects_faults && should_fail(api, caller)) [[unlikely]]
    return *refused = first, ENOMEM;
  if (queue == nullptr) return call_original(slot_original(api, word(object)), object, first, refused);
  std::uint64_t count = 0;
  for (const ibv_recv_wr* request = first; request != nullptr; request = request->next) ++count;
  // Another thread may poll the completions before the provider's call returns.
  std::uint64_t number = queue->receives_posted.fetch_add(count, relaxed);
  for (const ibv_recv_wr* request = first; request != nullptr; request = request->next) {
    Posted* posted = add_receive(*queue, number++, request->wr_id);
    for (int i = 0; i < request->num_sge; ++i) {
      const ibv_sge& sge = request->sg_list[i];
      const Region* region = check_sge(*queue, sge, true, api);
      if (posted == nullptr || i >= Posted::max_buffers) continue;
      posted->regions[i] = region;
      posted->addresses[i] = sge.addr;
      posted->lengths[i] = sge.length;
    }
  }
  const int result = call_original(queue->post_recv, object, first, refused);
  for (const ibv_recv_wr* request = result != 0 && refused != nullptr ? *refused : nullptr;
       request != nullptr && count > 0; request = request->next, --count)
    queue->receives_posted.fetch_sub(1, relaxed);
  return result;
}

// This is the fast path, for a single request with one valid SGE.
template <Api api, class Object>
[[gnu::always_inline]] inline int post_receives(Object* object, ibv_recv_wr* first, ibv_recv_wr** refused) {
  Queue* queue = queue_shortcuts.find(word(object));
  const Region* region = queue != nullptr && first != nullptr && first->next == nullptr && first->num_sge == 1
                             ? valid_region(*queue, *first->sg_list, true)
                             : nullptr;
  if (region == nullptr) [[unlikely]]
    return post_receives_slowly<api>(object, first, refused, __builtin_return_address(0));
  last_queue = queue;
  if (Posted* posted = add_receive(*queue, queue->receives_posted.fetch_add(1, relaxed), first->wr_id)) {
    posted->regions[0] = region;
    posted->addresses[0] = first->sg_list->addr;
    posted->lengths[0] = first->sg_list->length;
  }
  const int result = call_original(queue->post_recv, object, first, refused);
  if (result != 0) [[unlikely]]
    queue->receives_posted.fetch_sub(1, relaxed);
  return result;
}

[[gnu::noinline]] int post_sends_slowly(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused,
                                        Caller caller) {
  constexpr Api api = Api::ibv_post_send_;
  if (injects_faults && should_fail(api, caller.address)) [[unlikely]]
    return *refused = first, ENOMEM;
  const std::uint16_t site = post_site(caller.key, api);
  Queue* queue = check_and_open(queue_shortcuts, qp, Resource::qp, api);
  if (queue == nullptr) return call_original(slot_original(api, word(qp)), qp, first, refused);

  const std::lock_guard locked(queue->posting);
  const std::uint64_t start = queue->next_head;
  queue->site = site;
  for (const ibv_send_wr* request = first; request != nullptr; request = request->next) {
    Sent& sent = append_send(*queue, request->wr_id, request->opcode, request->send_flags);
    if (queue->is_datagram) add_need(sent, check_handle(word(request->wr.ud.ah), Resource::ah, api));
    if (!queue->is_datagram) check_remote_key(*queue, *request);
    // Inline data is copied at once, and needs no key.
    if ((request->send_flags & IBV_SEND_INLINE) == 0 && carries_data(*request) && request->num_sge > 0) {
      add_sges(*queue, sent, request->sg_list, request->num_sge, api);
    }
  }
  const std::uint64_t outstanding = publish_sends(*queue, api);
  const int result = call_original(queue->post_send, qp, first, refused);
  if (result == 0 && outstanding <= queue->depth && !queue->was_refused) [[likely]]
    return 0;

  std::uint64_t taken_until = result == 0 ? queue->next_head : start;
  for (const ibv_send_wr* request = first;
       taken_until < queue->next_head && refused != nullptr && request != *refused; request = request->next) {
    ++taken_until;
  }
  // Some providers fail without naming a request.
  reconcile_post(*queue, result != 0 && taken_until == queue->next_head ? start : taken_until, outstanding,
                 result, api);
  return result;
}

// Publishes a single request that is inline or has one valid SGE. Returns false for any other, and if the
// queue has no room or the site is new.
[[gnu::always_inline]] inline bool publish_quickly(Queue& queue, const ibv_send_wr& request, Word caller) {
  const std::uint16_t site = likeliest_post_site(caller);
  const unsigned opcode = request.opcode;
  const bool signaled = (queue.signals_all | ((request.send_flags & IBV_SEND_SIGNALED) != 0)) != 0;
  if (request.next != nullptr || request.num_sge != 1 || opcode > IBV_WR_RDMA_READ || queue.is_datagram ||
      queue.was_refused || !is_post_site(site, caller) || !has_room(queue, signaled) ||
      (is_read_or_write(request) && may_be_stale(request.wr.rdma.rkey))) [[unlikely]]
    return false;
  const Handle* mr = nullptr;
  std::uint32_t length = 0;
  if ((request.send_flags & IBV_SEND_INLINE) == 0) [[likely]] {
    const Region* region = valid_region(queue, *request.sg_list, opcode == IBV_WR_RDMA_READ);
    if (region == nullptr) [[unlikely]]
      return false;
    mr = region->mr;
    length = request.sg_list->length;
  }
  const std::uint64_t head = queue.next_head;
  queue.at(head) = {request.wr_id, {mr}, length, site, static_cast<std::uint8_t>(opcode), signaled};
  queue.signaled += signaled ? 1 : 0;
  queue.messages += receives_needed(opcode);
  queue.head.store(queue.next_head = head + 1, std::memory_order_release);
  return true;
}

[[gnu::noinline]] int finish_unusual_post(Queue& queue, int result) {
  keep_busy(queue);
  if (result != 0) reconcile_post(queue, queue.next_head - 1, 0, result, Api::ibv_post_send_);
  queue.posting.leave();
  return result;
}

}  // namespace

void count_in_cq(Queue& queue, std::int64_t sends, Api api) {
  Cq& cq = *queue.send_cq;
  const std::int64_t uncollected = cq.uncollected.fetch_add(sends, relaxed) + sends;
  if (uncollected <= cq.size || !sends_are_followed(queue) || cq.overrun_emitted.exchange(true, relaxed))
    return;
  const QueueLoad load{static_cast<std::uint64_t>(uncollected), cq.size};
  send(AnomalyRecord{
      .anomaly = Anomaly::cq_overrun, .numbers = load.pack(), .object = cq.id, .stack = current_stack(api)});
}

void emit_if_full_of_unsignaled(Queue& queue, std::uint64_t outstanding, Api api) {
  if (!sends_are_followed(queue) || queue.in_error.load(relaxed)) return;
  const std::uint64_t tail = queue.next_head - outstanding;
  for (std::uint64_t i = tail; i < tail + queue.depth; ++i) {
    if (queue.at(i).signaled) return;
  }
  const QueueLoad load{outstanding, queue.depth};
  emit_anomaly(queue, api, {.anomaly = Anomaly::sq_full_of_unsignaled, .numbers = load.pack()});
}

void reconcile_post(Queue& queue, std::uint64_t taken_until, std::uint64_t outstanding, int result, Api api) {
  const KeepErrno keep;
  while (queue.next_head > taken_until) {
    const Sent& sent = queue.at(--queue.next_head);
    queue.signaled -= sent.signaled ? 1 : 0;
    queue.messages -= receives_needed(sent.opcode);
    if (sent.counted) queue.send_cq->uncollected.fetch_sub(1, relaxed);
  }
  queue.head.store(queue.next_head, std::memory_order_release);

  if (result == 0 && std::exchange(queue.was_refused, false))
    emit_anomaly(queue, api, {.anomaly = Anomaly::sq_retry_worked});
  if (outstanding <= queue.depth || !sends_are_followed(queue) || queue.in_error.load(relaxed)) return;
  queue.was_refused = result == ENOMEM || result == -ENOMEM;  // siw gives the latter
  if (result != 0 && !queue.was_refused) return;
  const Anomaly anomaly = result == 0 ? Anomaly::sq_overrun : Anomaly::sq_refused;
  emit_anomaly(queue, api, {.anomaly = anomaly, .numbers = QueueLoad{outstanding, queue.depth}.pack()});
}

// The fast path needs a queue whose lock is biased to this thread. It makes no call but the provider's, so
// that few registers must be saved.
int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) {
  Queue* queue = queue_shortcuts.find(word(qp));
  if (queue == nullptr || first == nullptr || !queue->posting.try_enter()) [[unlikely]]
    return post_sends_slowly(qp, first, refused, this_caller());
  if (!publish_quickly(*queue, *first, this_caller().key)) [[unlikely]] {
    queue->posting.leave();
    return post_sends_slowly(qp, first, refused, this_caller());
  }
  last_queue = queue;
  const int result = call_original(queue->post_send, qp, first, refused);
  if (result != 0 || queue->activity.load(relaxed) != Activity::busy) [[unlikely]]
    return finish_unusual_post(*queue, result);
  queue->posting.leave();
  return 0;
}

int post_recv(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** refused) {
  return post_receives<Api::ibv_post_recv_>(qp, first, refused);
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* first, ibv_recv_wr** refused) {
  return post_receives<Api::ibv_post_srq_recv_>(srq, first, refused);
}

// Binding a window of type 1 takes a slot of the send queue.
int bind_mw(ibv_qp* qp, ibv_mw* window, ibv_mw_bind* binding) {
  constexpr Api api = Api::ibv_bind_mw_;
  Queue* queue = detail_of<Queue>(check_handle(word(qp), Resource::qp, api));
  check_handle(word(window), Resource::mw, api);
  const AnyFunction original = slot_original(api, word(qp));
  if (queue == nullptr) return call_original(original, qp, window, binding);
  std::uint64_t start = 0;
  const std::uint16_t site = post_site(this_caller().key, api);
  {
    // The lock is not held across the call, since a provider may post the request through our post_send hook.
    const std::lock_guard locked(queue->posting);
    start = queue->next_head;
    queue->site = site;
    append_send(*queue, binding->wr_id, IBV_WR_BIND_MW, binding->send_flags);
    publish_sends(*queue, api);
  }
  const int result = call_original(original, qp, window, binding);
  const std::lock_guard locked(queue->posting);
  if (queue->next_head != start + 1) {
    queue->is_untracked.store(true, relaxed);
  } else if (result != 0) {
    reconcile_post(*queue, start, 0, result, api);
  }
  return result;
}

}  // namespace rdmasan::shim
