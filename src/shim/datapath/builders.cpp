// The ibv_wr_* family: a send is built by several calls, and posted by ibv_wr_complete.
#include <cstddef>
#include <utility>

#include "shim/datapath/data_hooks.hpp"
#include "shim/datapath/remote_keys.hpp"
#include "shim/datapath/sends.hpp"
#include "shim/runtime/faults.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

#define RDMASAN_SLOT_OF(name) \
  ((offsetof(ibv_qp_ex, name) - offsetof(ibv_qp_ex, wr_atomic_cmp_swp)) / sizeof(void*))

constexpr int opcode_of(std::size_t slot) {
  switch (slot) {
    case RDMASAN_SLOT_OF(wr_atomic_cmp_swp): return IBV_WR_ATOMIC_CMP_AND_SWP;
    case RDMASAN_SLOT_OF(wr_atomic_fetch_add): return IBV_WR_ATOMIC_FETCH_AND_ADD;
    case RDMASAN_SLOT_OF(wr_bind_mw): return IBV_WR_BIND_MW;
    case RDMASAN_SLOT_OF(wr_local_inv): return IBV_WR_LOCAL_INV;
    case RDMASAN_SLOT_OF(wr_rdma_read): return IBV_WR_RDMA_READ;
    case RDMASAN_SLOT_OF(wr_rdma_write): return IBV_WR_RDMA_WRITE;
    case RDMASAN_SLOT_OF(wr_rdma_write_imm): return IBV_WR_RDMA_WRITE_WITH_IMM;
    case RDMASAN_SLOT_OF(wr_send): return IBV_WR_SEND;
    case RDMASAN_SLOT_OF(wr_send_imm): return IBV_WR_SEND_WITH_IMM;
    case RDMASAN_SLOT_OF(wr_send_inv): return IBV_WR_SEND_WITH_INV;
    case RDMASAN_SLOT_OF(wr_send_tso): return IBV_WR_TSO;
    case RDMASAN_SLOT_OF(wr_atomic_write): return IBV_WR_ATOMIC_WRITE;
    default: return -1;
  }
}

// These builders take a remote key and address as their first arguments.
constexpr bool names_remote_memory(int opcode) {
  return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM ||
         opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

// The length of the remote range is known only once the request has its data.
void check_remote_data(Queue& queue, std::uint64_t length) {
  if (queue.remote.key != 0) [[unlikely]]
    check_remote_range(queue, {std::exchange(queue.remote.key, 0), queue.remote.address, length},
                       Api::ibv_wr_set_sge_);
}

// The QP whose sends this thread has begun to build last, if it holds the QP's lock by its bias.
struct Building {
  Word qp;
  Queue* queue;
};
constinit thread_local Building building{};

void stop_building(Queue& queue) {
  building.qp = 0;
  queue.next_head = queue.head.load(relaxed);
  queue.is_building = false;
  queue.posting.unlock();
}

[[gnu::noinline]] int complete(Queue& queue, Word qp, const void* caller) {
  constexpr Api api = Api::ibv_wr_complete_;
  const std::uint64_t start = queue.head.load(relaxed);
  int result = ENOMEM;
  if (injects_faults && should_fail(api, caller)) [[unlikely]] {
    call_original(queue.builders[RDMASAN_SLOT_OF(wr_abort)], qp);
  } else {
    const std::uint64_t outstanding = publish_sends(queue, api);
    result = call_original(queue.builders[RDMASAN_SLOT_OF(wr_complete)], qp);
    if (result != 0 || outstanding > queue.depth || queue.was_refused) [[unlikely]] {
      reconcile_post(queue, result == 0 ? queue.next_head : start, outstanding, result, api);
    }
  }
  stop_building(queue);
  return result;
}

template <std::size_t slot>
[[gnu::always_inline]] inline Word build(Caller caller, Word qp, Word b, Word c, Word d, Word e, Word f) {
  // Even a destroyed or inherited QP must reach its provider's functions.
  Queue& queue = *detail_of<Queue>(handles.find(qp));
  if constexpr (slot == RDMASAN_SLOT_OF(wr_start)) {
    building.qp = 0;
    if (check_and_open(queue_shortcuts, as<ibv_qp>(qp), Resource::qp, Api::ibv_wr_start_) != nullptr) {
      const std::uint16_t site = post_site(caller.key, Api::ibv_wr_start_);
      queue.posting.lock();
      queue.site = site;
      queue.is_building = true;
    }
  } else if (queue.is_building) {
    const bool has_request = queue.next_head > queue.head.load(relaxed);
    Sent& last = queue.at(queue.next_head - 1);
    if (opcode_of(slot) >= 0) {
      append_send(queue, as<ibv_qp_ex>(qp)->wr_id, opcode_of(slot), as<ibv_qp_ex>(qp)->wr_flags);
      const auto key = static_cast<std::uint32_t>(b);
      queue.remote = {names_remote_memory(opcode_of(slot)) && may_be_stale(key) ? key : 0, c};
    }
    if (slot == RDMASAN_SLOT_OF(wr_set_sge) && has_request) {
      const ibv_sge sge{c, static_cast<std::uint32_t>(d), static_cast<std::uint32_t>(b)};
      add_sges(queue, last, &sge, 1, Api::ibv_wr_set_sge_);
    }
    if (slot == RDMASAN_SLOT_OF(wr_set_sge_list) && has_request)
      add_sges(queue, last, as<ibv_sge>(c), b, Api::ibv_wr_set_sge_);
    if (slot == RDMASAN_SLOT_OF(wr_set_sge) || slot == RDMASAN_SLOT_OF(wr_set_sge_list))
      check_remote_data(queue, last.length);
    if (slot == RDMASAN_SLOT_OF(wr_set_inline_data)) check_remote_data(queue, c);
    if (slot == RDMASAN_SLOT_OF(wr_set_ud_addr) && has_request)
      add_need(last, check_handle(b, Resource::ah, Api::ibv_wr_complete_));
    if (slot == RDMASAN_SLOT_OF(wr_complete)) return complete(queue, qp, caller.address);
    if (slot == RDMASAN_SLOT_OF(wr_abort)) stop_building(queue);
  }
  return queue.builders[slot](qp, b, c, d, e, f);
}

template <std::size_t slot>
Word builder(Word qp, Word b, Word c, Word d, Word e, Word f) {
  return build<slot>(this_caller(), qp, b, c, d, e, f);
}

// The hooks from here on are the fast paths of the commonest calls. Each takes only the arguments that its
// call has, which leaves the other registers free, and passes all that is unusual on to this.
template <std::size_t slot>
[[gnu::noinline]] Word build_slowly(Word qp, Word b = 0, Word c = 0, Word d = 0, Caller caller = {}) {
  return build<slot>(caller, qp, b, c, d, 0, 0);
}

template <std::size_t slot, class... Words>
[[gnu::always_inline]] inline Word call_provider(const Queue& queue, Words... arguments) {
  return reinterpret_cast<Word (*)(Words...)>(reinterpret_cast<void*>(queue.builders[slot]))(arguments...);
}

Word start_quickly(Word qp) {
  constexpr std::size_t slot = RDMASAN_SLOT_OF(wr_start);
  const Caller caller = this_caller();
  const std::uint16_t site = likeliest_post_site(caller.key);
  Queue* queue = queue_shortcuts.find(qp);
  if (queue == nullptr || !is_post_site(site, caller.key) || !queue->posting.try_enter()) [[unlikely]]
    return build_slowly<slot>(qp, 0, 0, 0, caller);
  queue->site = site;
  queue->is_building = true;
  building = {qp, last_queue = queue};
  return call_provider<slot>(*queue, qp);
}

template <std::size_t slot, class... Words>
Word append_quickly(Word qp, Words... rest) {
  if (building.qp != qp) [[unlikely]]
    return build_slowly<slot>(qp, rest...);
  Queue& queue = *building.queue;
  const ibv_qp_ex& request = *as<ibv_qp_ex>(qp);
  const bool signaled = (queue.signals_all | ((request.wr_flags & IBV_SEND_SIGNALED) != 0)) != 0;
  bool is_usual = has_room(queue, signaled);
  if constexpr (names_remote_memory(opcode_of(slot)))
    is_usual = is_usual && !may_be_stale(std::array{rest...}[0]);
  if (!is_usual) [[unlikely]]
    return build_slowly<slot>(qp, rest...);
  queue.at(queue.next_head++) = {request.wr_id, {}, 0, queue.site, opcode_of(slot), signaled};
  queue.remote.key = 0;
  return call_provider<slot>(queue, qp, rest...);
}

Word set_sge_quickly(Word qp, Word lkey, Word address, Word length) {
  constexpr std::size_t slot = RDMASAN_SLOT_OF(wr_set_sge);
  Queue* queue = building.queue;
  if (building.qp != qp || queue->next_head == queue->head.load(relaxed) || queue->remote.key != 0)
      [[unlikely]]
    return build_slowly<slot>(qp, lkey, address, length);
  Sent& last = queue->at(queue->next_head - 1);
  const ibv_sge sge{address, static_cast<std::uint32_t>(length), static_cast<std::uint32_t>(lkey)};
  const Region* region = valid_region(*queue, sge, writes_local_memory(last.opcode));
  if (region == nullptr || last.needs[0] != nullptr) [[unlikely]]
    return build_slowly<slot>(qp, lkey, address, length);
  last.needs[0] = region->mr;
  last.length += sge.length;
  return call_provider<slot>(*queue, qp, lkey, address, length);
}

[[gnu::noinline]] Word finish_unusual_batch(Queue& queue, int result) {
  keep_busy(queue);
  if (result != 0) reconcile_post(queue, queue.next_head - 1, 0, result, Api::ibv_wr_complete_);
  stop_building(queue);
  return result;
}

Word complete_quickly(Word qp) {
  constexpr std::size_t slot = RDMASAN_SLOT_OF(wr_complete);
  if (building.qp != qp) [[unlikely]]
    return build_slowly<slot>(qp, 0, 0, 0, this_caller());
  Queue& queue = *building.queue;
  const std::uint64_t head = queue.head.load(relaxed);
  const Sent& sent = queue.at(head);
  if (queue.next_head != head + 1 || sent.counted || queue.was_refused ||
      head - queue.tail.load(relaxed) >= queue.depth) [[unlikely]]
    return complete(queue, qp, __builtin_return_address(0));
  queue.signaled += sent.signaled ? 1 : 0;
  queue.messages += receives_needed(sent.opcode);
  queue.head.store(head + 1, std::memory_order_release);
  const int result = static_cast<int>(call_provider<slot>(queue, qp));
  if (result != 0 || queue.activity.load(relaxed) != Activity::busy) [[unlikely]]
    return finish_unusual_batch(queue, result);
  building.qp = 0;
  queue.is_building = false;
  queue.posting.leave();
  return 0;
}

constexpr auto general_hooks = []<std::size_t... slots>(std::index_sequence<slots...>) {
  return std::array<AnyFunction, builder_slots>{&builder<slots>...};
}
(std::make_index_sequence<builder_slots>());

AnyFunction builder_hook(std::size_t slot) {
  const auto any = [](auto* hook) { return reinterpret_cast<AnyFunction>(reinterpret_cast<void*>(hook)); };
#define RDMASAN_APPENDS(name, ...) \
  case RDMASAN_SLOT_OF(name):      \
    return any(static_cast<Word (*)(__VA_ARGS__)>(append_quickly<RDMASAN_SLOT_OF(name)>))
  switch (slot) {
    RDMASAN_APPENDS(wr_send, Word);
    RDMASAN_APPENDS(wr_send_imm, Word, Word);
    RDMASAN_APPENDS(wr_rdma_read, Word, Word, Word);
    RDMASAN_APPENDS(wr_rdma_write, Word, Word, Word);
    RDMASAN_APPENDS(wr_rdma_write_imm, Word, Word, Word, Word);
    case RDMASAN_SLOT_OF(wr_start): return any(start_quickly);
    case RDMASAN_SLOT_OF(wr_set_sge): return any(set_sge_quickly);
    case RDMASAN_SLOT_OF(wr_complete): return any(complete_quickly);
    default: return general_hooks[slot];
  }
}
static_assert(RDMASAN_SLOT_OF(wr_atomic_write) + 1 == builder_slots);

void hook_builder(ibv_qp_ex& qp, Queue& queue, std::size_t slot) {
  AnyFunction& pointer = as<AnyFunction>(word(&qp.wr_atomic_cmp_swp))[slot];
  if (pointer != nullptr && pointer != builder_hook(slot))
    queue.builders[slot] = std::exchange(pointer, builder_hook(slot));
}

}  // namespace

void hook_builders(ibv_qp_ex& qp, Queue& queue, std::uint64_t operations) {
  // An older provider's struct ends before wr_atomic_write.
  const std::size_t slots = builder_slots - ((operations & IBV_QP_EX_WITH_ATOMIC_WRITE) != 0 ? 0 : 1);
  for (std::size_t slot = 0; slot < slots; ++slot) hook_builder(qp, queue, slot);
  // Operations that are newer than these hooks would post sends unseen.
  if (operations >= IBV_QP_EX_WITH_ATOMIC_WRITE << 1) queue.is_untracked.store(true, relaxed);
}

void rehook_builders(ibv_qp_ex& qp, Queue& queue) {
  if (queue.builders[RDMASAN_SLOT_OF(wr_complete)] != nullptr)
    hook_builder(qp, queue, RDMASAN_SLOT_OF(wr_complete));
}

}  // namespace rdmasan::shim
