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

void stop_building(Queue& queue) {
  queue.next_head = queue.head.load(relaxed);
  queue.is_building = false;
  queue.posting.unlock();
}

int complete(Queue& queue, Word qp, const void* caller) {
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
Word builder(Word qp, Word b, Word c, Word d, Word e, Word f) {
  // Even a destroyed or inherited QP must reach its provider's functions.
  Queue& queue = *detail_of<Queue>(handles.find(qp));
  if constexpr (slot == RDMASAN_SLOT_OF(wr_start)) {
    if (check_handle(qp, Resource::qp, Api::ibv_wr_start_) != nullptr) {
      const std::uint16_t site = post_site(Api::ibv_wr_start_);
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
    if (slot == RDMASAN_SLOT_OF(wr_complete)) return complete(queue, qp, __builtin_return_address(0));
    if (slot == RDMASAN_SLOT_OF(wr_abort)) stop_building(queue);
  }
  return queue.builders[slot](qp, b, c, d, e, f);
}

constexpr auto builder_hooks = []<std::size_t... slots>(std::index_sequence<slots...>) {
  return std::array<AnyFunction, builder_slots>{&builder<slots>...};
}
(std::make_index_sequence<builder_slots>());
static_assert(RDMASAN_SLOT_OF(wr_atomic_write) + 1 == builder_slots);

void hook_builder(ibv_qp_ex& qp, Queue& queue, std::size_t slot) {
  AnyFunction& pointer = as<AnyFunction>(word(&qp.wr_atomic_cmp_swp))[slot];
  if (pointer != nullptr && pointer != builder_hooks[slot])
    queue.builders[slot] = std::exchange(pointer, builder_hooks[slot]);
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
