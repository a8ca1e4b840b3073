#include "shim/datapath/queues.hpp"

#include <bit>

#include "cpu_shim.hpp"
#include "shim/datapath/anomalies.hpp"
#include "shim/datapath/data_hooks.hpp"
#include "shim/datapath/direct.hpp"
#include "shim/datapath/in_flight.hpp"
#include "shim/datapath/remote_keys.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/objects/failures.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

constexpr std::uint32_t deepest_queue = 1 << 20;
constexpr std::uint32_t assumed_srq_depth = 4096;

Pool<Queue> queue_pool;
Pool<Cq> cq_pool;
Pool<Channel> channel_pool;
std::array<void*, 32> spare_rings;  // free lists, by the logarithm of the bytes
std::size_t rings_mapped = 0;

// Rings start at different offsets, or the sends of QPs that keep in step would all meet in one cache set.
void* map_ring(std::size_t bytes) {
  const std::size_t offset = rings_mapped++ * 5 * cpu::cache_line_size % cpu::cache_way_size;
  char* memory = static_cast<char*>(map_memory(bytes + offset));
  return memory != nullptr ? memory + offset : nullptr;
}

// A ring has twice the depth of its queue, to follow a program some way past an overflow.
template <class Entry>
bool allocate_ring(Entry*& ring, std::uint32_t& mask, std::uint32_t depth) {
  static_assert(std::has_single_bit(sizeof(Entry)));
  const std::uint32_t size = std::bit_ceil(std::max(2 * std::min(depth, deepest_queue), 128U));
  void*& spare = spare_rings[std::countr_zero(size * sizeof(Entry))];
  ring = static_cast<Entry*>(spare != nullptr ? std::exchange(spare, *static_cast<void**>(spare))
                                              : map_ring(size * sizeof(Entry)));
  mask = size - 1;
  return ring != nullptr;
}

template <class Entry>
void release_ring(Entry* ring, std::uint32_t mask) {
  if (ring != nullptr)
    *as<void*>(word(ring)) = std::exchange(spare_rings[std::countr_zero((mask + 1) * sizeof(Entry))], ring);
}

void release_queue(Queue* queue) {
  release_ring(queue->sent, queue->mask);
  release_ring(queue->posted, queue->posted_mask);
  queue_pool.give(queue);
}

template <class Node>
Node* take_zeroed(Pool<Node>& pool) {
  Node* node = pool.take();
  if (node != nullptr) std::memset(static_cast<void*>(node), 0, sizeof *node);
  return node;
}

std::uint32_t send_depth_in(const Cq* cq, const Queue& queue) {
  return cq == queue.send_cq ? queue.depth : 0;
}
std::uint32_t receive_depth_in(const Cq* cq, const Queue& queue) {
  return cq == queue.receive_cq ? queue.receive_depth : 0;
}

void attach(Cq* cq, Queue& queue) {
  if (cq == nullptr) return;
  emit_if_cq_lives_on(cq);
  cq->attached_depth += send_depth_in(cq, queue);
  cq->attached_receive_depth += receive_depth_in(cq, queue);
  cq->can_overrun.store(!cq->ignores_overrun && cq->attached_depth > cq->size, relaxed);
  cq->receives_can_overrun.store(!cq->ignores_overrun && cq->attached_receive_depth > 0 &&
                                     cq->attached_depth + cq->attached_receive_depth > cq->size,
                                 relaxed);
  cq->only_queue = ++cq->attached == 1 ? &queue : nullptr;
}

void detach(Cq* cq, const Queue& queue) {
  if (cq == nullptr) return;
  cq->attached_depth -= send_depth_in(cq, queue);
  cq->attached_receive_depth -= receive_depth_in(cq, queue);
  cq->only_queue = nullptr;
  --cq->attached;
}

void add_cq(Handle& handle, Word address, const CreateArguments& given) {
  const std::lock_guard locked(queues_lock);
  Cq* cq = take_zeroed(cq_pool);
  if (cq == nullptr) return;
  cq->id = handle.id;
  cq->device = handle.device;
  cq->number_base = key_in(handle.device, hash_of(handle.device) >> 40);
  cq->size = as<ibv_cq>(address)->cqe;
  cq->poll = slot_original(Api::ibv_poll_cq_, address);
  cq->gives_qp_num = true;
  if (given.cq_ex != nullptr) {
    const auto& attributes = *given.cq_ex;
    cq->gives_qp_num = (attributes.wc_flags & IBV_WC_EX_WITH_QP_NUM) != 0;
    cq->gives_length = (attributes.wc_flags & IBV_WC_EX_WITH_BYTE_LEN) != 0;
    cq->ignores_overrun = (attributes.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 &&
                          (attributes.flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN) != 0;
    hook_extended_cq(*as<ibv_cq_ex>(address), *cq);
  }
  handle.detail.store(cq, std::memory_order_release);
}

void add_channel(Handle& handle, Word address) {
  const std::lock_guard locked(queues_lock);
  Channel* channel = take_zeroed(channel_pool);
  if (channel == nullptr) return;
  channel->fd = as<ibv_comp_channel>(address)->fd;
  handle.detail.store(channel, std::memory_order_release);
}

void emit_state(const Handle& handle, const Handle* shared) {
  StateRecord record{.object = handle.id,
                     .address = word(detail_of<void>(&handle)),
                     .shared = word(detail_of<void>(shared)),
                     .post_sites = word(post_sites.data())};
  record.head.resource = handle.resource;
  if (record.address != 0) send(record);
}

void after_arming(Cq& cq, bool wants_all) {
  const Queue* only = cq.only_queue;  // a pool never unmaps its nodes, so this needs no lock
  cq.wants_all.store(wants_all, relaxed);
  cq.drains_at_arming.store(cq.drains.load(relaxed), relaxed);
  cq.sends_at_arming.store(only != nullptr    ? only->head.load(relaxed)
                           : cq.attached == 0 ? 0
                                              : UINT64_MAX,
                           relaxed);
  cq.armings.fetch_add(1, relaxed);
}

void add_queue(Handle& handle, Word address, const CreateArguments& given) {
  const auto& qp = *as<ibv_qp>(address);
  const bool is_srq = handle.resource == Resource::srq;
  const ibv_pd* pd = is_srq ? as<ibv_srq>(address)->pd : qp.pd;
  if (pd == nullptr || (!is_srq && given.qp == nullptr)) return;
  const std::lock_guard locked(queues_lock);
  Queue* queue = take_zeroed(queue_pool);
  if (queue == nullptr) return;
  queue->handle = &handle;
  queue->id = handle.id;
  queue->device = handle.device;
  queue->pd = pd->handle;
  queue->post_recv = slot_original(is_srq ? Api::ibv_post_srq_recv_ : Api::ibv_post_recv_, address);
  queue->is_unordered = is_srq || qp.qp_type == IBV_QPT_DRIVER;
  if (stale_keys == nullptr) stale_keys = &session()->stale_keys;
  queue->born_at = region_clock.fetch_add(1, relaxed) + 1;
  queue->receive_depth = is_srq ? assumed_srq_depth : qp.srq != nullptr ? 0 : given.qp->cap.max_recv_wr;
  if (!allocate_ring(queue->posted, queue->posted_mask, queue->receive_depth)) return release_queue(queue);
  if (!is_srq) {
    // The provider has overwritten the requested depth with the one that it granted.
    queue->depth = std::min(given.qp->cap.max_send_wr, deepest_queue);
    if (!allocate_ring(queue->sent, queue->mask, queue->depth)) return release_queue(queue);
    queue->signals_all = given.qp->sq_sig_all != 0;
    queue->is_datagram = qp.qp_type == IBV_QPT_UD || qp.qp_type == IBV_QPT_DRIVER;
    queue->has_srq = qp.srq != nullptr;
    queue->srq = detail_of<Queue>(find_handle(word(qp.srq), Resource::srq));
    queue->post_send = slot_original(Api::ibv_post_send_, address);
    queue->send_cq = detail_of<Cq>(find_handle(word(qp.send_cq), Resource::cq));
    queue->receive_cq = detail_of<Cq>(find_handle(word(qp.recv_cq), Resource::cq));
    attach(queue->send_cq, *queue);
    if (queue->receive_cq != queue->send_cq) attach(queue->receive_cq, *queue);
    if (given.qp_ex != nullptr && (given.qp_ex->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0)
      hook_builders(*as<ibv_qp_ex>(address), *queue, given.qp_ex->send_ops_flags);

    if (Queue* dead = queues_by_number.find(key_in(handle.device, qp.qp_num))) {
      queues_by_number.erase(dead);
      dead->indexed = false;
      number_shortcuts.close(*dead);
    }
    queue->indexed = queues_by_number.insert(queue, key_in(handle.device, qp.qp_num));
    queue->older = std::exchange(newest_queue, queue);
    if (queue->older != nullptr) queue->older->newer = queue;
  }
  handle.detail.store(queue, std::memory_order_release);
}

void emit_counts(const Queue& queue) {
  const std::uint64_t sends = queue.head.load(relaxed);
  if (sends + queue.receives_posted.load(relaxed) + queue.receives_completed == 0) return;
  send(CountsRecord{
      .object = queue.handle->id,
      .sends = {sends, queue.sends_completed, queue.sends_flushed},
      .receives = {queue.receives_posted.load(relaxed), queue.receives_completed, queue.receives_flushed},
      .signaled = queue.signaled,
      .has_srq = queue.has_srq,
      .is_exact = sends_are_followed(queue) && (queue.receive_cq == nullptr || receives_are_followed(queue)),
      .in_error = queue.in_error.load(relaxed)});
}

// A reset and a destroy both drop what is outstanding, with no completion.
void drop_sends(Queue& queue, Api api, std::uint32_t stack) {
  const std::lock_guard locked(queue.polling);
  const std::uint64_t lost = count_uncollected(queue, [](const Sent&) { return true; });
  const bool by_reset = api == Api::ibv_modify_qp_;
  if (lost > 0) {
    queue.send_cq->uncollected.fetch_sub(
        static_cast<std::int64_t>(count_uncollected(queue, [](const Sent& s) { return s.counted; })),
        relaxed);
    emit_anomaly(queue, api,
                 {.anomaly = Anomaly::sends_lost,
                  .numbers = UncollectedSends{lost, by_reset}.pack(),
                  .other = queue.send_cq->id,
                  .stack = stack});
    queue.send_cq->has_lost_sends.store(true, relaxed);
  }
  if (by_reset) queue.lost_at_reset += lost;
  queue.tail.store(queue.head.load(relaxed), relaxed);
}

void close_shortcut(Resource resource, void* detail) {
  if (detail == nullptr) return;
  if (resource == Resource::cq) cq_shortcuts.close(*static_cast<Cq*>(detail));
  if (resource == Resource::qp || resource == Resource::srq)
    queue_shortcuts.close(*static_cast<Queue*>(detail));
}

void after_modify(Queue& queue, const Invocation& call) {
  rehook_builders(*as<ibv_qp_ex>(call.arguments[0]), queue);
  if ((call.arguments[2] & IBV_QP_STATE) == 0) return;
  const ibv_qp_state state = as<ibv_qp_attr>(call.arguments[1])->qp_state;
  if (state == IBV_QPS_RESET) {
    drop_sends(queue, call.api, 0);
    queue.messages = 0;
    queue.receives_dropped =
        queue.receives_posted.load(relaxed) - queue.receives_completed - queue.receives_flushed;
  }
  if (constexpr Word to_peer = IBV_QP_AV | IBV_QP_DEST_QPN; (call.arguments[2] & to_peer) == to_peer)
    send(ConnectedRecord{.object = queue.id, .path = path_in(call)});
  if (state == IBV_QPS_RESET || state == IBV_QPS_ERR) queue.in_error.store(state == IBV_QPS_ERR, relaxed);
}

}  // namespace

void after_create(Handle& handle, Word address, const CreateArguments& given) {
  if (!session()->all_checks) return;
  note_direct_object(handle, address, given);
  if (given.is_opaque) return;
  if (handle.resource == Resource::mr) add_region(handle, *as<ibv_mr>(address), given.mr);
  if (handle.resource == Resource::cq) add_cq(handle, address, given);
  if (handle.resource == Resource::qp || handle.resource == Resource::srq) add_queue(handle, address, given);
  if (handle.resource == Resource::comp_channel) add_channel(handle, address);
  if (handle.resource == Resource::qp)
    emit_state(handle, find_handle(word(as<ibv_qp>(address)->srq), Resource::srq));
  if (handle.resource == Resource::cq)
    emit_state(handle, find_handle(word(as<ibv_cq>(address)->channel), Resource::comp_channel));
}

void after_use(const Invocation& call) {
  if (detail_of<void>(call.subject) == nullptr) return;
  if (call.api == Api::ibv_modify_qp_) after_modify(*detail_of<Queue>(call.subject), call);
  if (call.api == Api::ibv_req_notify_cq_)
    after_arming(*detail_of<Cq>(call.subject), static_cast<int>(call.arguments[1]) == 0);
  if (call.api == Api::ibv_rereg_mr_) change_region(*call.subject, call);
  if (call.api == Api::ibv_resize_cq_) detail_of<Cq>(call.subject)->size = as<ibv_cq>(call.arguments[0])->cqe;
}

void before_wait(const Invocation& call) {
  Channel* channel = detail_of<Channel>(call.subject);
  if (channel == nullptr) return;
  channel->stack.store(current_stack(call.api), relaxed);
  channel->waiter.store(this_thread(), relaxed);
}

void after_wait(const Invocation& call, const ibv_cq* woken) {
  std::uint32_t self = this_thread();
  if (Channel* channel = detail_of<Channel>(call.subject))
    channel->waiter.compare_exchange_strong(self, 0, relaxed);
  if (Cq* cq = detail_of<Cq>(find_handle(word(woken), Resource::cq))) cq->events.fetch_add(1, relaxed);
}

void before_destroy(Handle& handle, std::uint32_t stack) {
  if (!session()->all_checks) return;
  close_shortcut(handle.resource, detail_of<void>(&handle));
  if (handle.resource == Resource::mr || handle.resource == Resource::ah) emit_if_in_flight(handle, stack);
}

void after_destroy(Handle& handle) {
  if (detail_of<void>(&handle) == nullptr) return;
  if (handle.resource == Resource::mr) retire_region(*detail_of<Region>(&handle));
  if (handle.resource != Resource::qp) return;
  Queue& queue = *detail_of<Queue>(&handle);
  emit_counts(queue);
  drop_sends(queue, Api::ibv_destroy_qp_, handle.destroyed_stack.load(relaxed));
  queue.is_destroyed.store(true, relaxed);
  number_shortcuts.close(queue);
  const std::lock_guard locked(queues_lock);
  mark_idle(queue);
  detach(queue.send_cq, queue);
  if (queue.receive_cq != queue.send_cq) detach(queue.receive_cq, queue);
  if (queue.older != nullptr) queue.older->newer = queue.newer;
  (queue.newer != nullptr ? queue.newer->older : newest_queue) = queue.older;
}

void drop_detail(Resource resource, void* detail) {
  if (resource == Resource::mr) return drop_region(*static_cast<Region*>(detail));
  close_shortcut(resource, detail);
  const std::lock_guard locked(queues_lock);
  if (resource == Resource::cq) return cq_pool.give(static_cast<Cq*>(detail));
  if (resource == Resource::comp_channel) return channel_pool.give(static_cast<Channel*>(detail));
  auto* queue = static_cast<Queue*>(detail);
  // A QP whose destroy no hook saw is still in the list of live QPs, and cannot be reused.
  if (resource == Resource::qp && !queue->is_destroyed.load(relaxed)) return;
  if (queue->indexed) queues_by_number.erase(queue);
  release_queue(queue);
}

void emit_all_counts() {
  // A signal handler may call exit while its own thread holds the lock.
  if (!queues_lock.try_lock()) return;
  for (const Queue* queue = newest_queue; queue != nullptr; queue = queue->older) {
    if (is_usable(queue->handle)) emit_counts(*queue);
  }
  queues_lock.unlock();
}

}  // namespace rdmasan::shim
