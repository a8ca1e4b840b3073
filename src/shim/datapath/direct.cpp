#include "shim/datapath/direct.hpp"

#include <infiniband/mlx5dv.h>

#include "shim/datapath/queues.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

// The key is the device and the kernel's handle of the PD.
struct OpenPd : Node<OpenPd> {};

Pool<OpenPd> open_pd_pool;
Index<OpenPd> open_pds;

void emit_direct(Gap gap, Resource resource, std::uint32_t stack) {
  GapRecord record{.gap = gap, .stack = stack};
  record.head.resource = resource;
  send(record);
}

void open_pd(const ibv_pd* pd, std::uint32_t stack) {
  const Handle* handle = find_handle(word(pd), Resource::pd);
  if (handle == nullptr) return;
  {
    const RegionsGuard locked;
    const std::uint64_t key = key_in(handle->device, pd->handle);
    if (open_pds.find(key) != nullptr) return;
    if (OpenPd* entry = open_pd_pool.take()) open_pds.insert(entry, key);
  }
  emit_direct(Gap::direct_keys, Resource::pd, stack);
}

// The kernel gives the handle of a PD that is gone to the next one.
void close_pd(std::uint64_t key) {
  const RegionsGuard locked;
  if (OpenPd* entry = open_pds.find(key)) {
    open_pds.erase(entry);
    open_pd_pool.give(entry);
  }
}

// Returns whether the queue's work was followed until now.
bool let_go(const Handle& handle) {
  if (handle.resource == Resource::cq) {
    Cq* cq = detail_of<Cq>(&handle);
    return cq != nullptr && !cq->is_blind.exchange(true, relaxed);
  }
  Queue* queue = detail_of<Queue>(&handle);
  if (queue == nullptr) return false;
  queue->is_untracked.store(true, relaxed);
  return !queue->is_direct.exchange(true, relaxed);
}

void open_queue(const void* object, Resource resource, std::uint32_t stack) {
  const Handle* handle = find_handle(word(object), resource);
  if (handle != nullptr && let_go(*handle)) emit_direct(Gap::direct_queue, resource, stack);
}

void open_objects(const mlx5dv_obj& objects, Word kinds, std::uint32_t stack) {
  if ((kinds & MLX5DV_OBJ_QP) != 0) open_queue(objects.qp.in, Resource::qp, stack);
  if ((kinds & MLX5DV_OBJ_CQ) != 0) open_queue(objects.cq.in, Resource::cq, stack);
  if ((kinds & MLX5DV_OBJ_SRQ) != 0) open_queue(objects.srq.in, Resource::srq, stack);
  if ((kinds & MLX5DV_OBJ_PD) != 0) open_pd(objects.pd.in, stack);
}

}  // namespace

Word pass_direct(const Invocation& call) {
  const Word result = call.forward();
  // Programs may call this one for each post.
  const bool is_cast = call.api == Api::mlx5dv_qp_ex_from_ibv_qp_ex_;
  if (!session()->all_checks || (!is_cast && static_cast<int>(result) != 0)) return result;
  const KeepErrno keep;
  if (call.api == Api::mlx5dv_init_obj_) {
    open_objects(*as<mlx5dv_obj>(call.arguments[0]), call.arguments[1], current_stack(call.api));
  } else if (call.subject != nullptr && let_go(*call.subject)) {
    emit_direct(Gap::direct_queue, call.subject->resource, current_stack(call.api));
  }
  return result;
}

void note_direct_object(const Handle& handle, Word address, const CreateArguments& given) {
  const Resource resource = handle.resource;
  if (given.keyed_pd != nullptr) open_pd(given.keyed_pd, handle.created_stack);
  if (given.is_opaque && (resource == Resource::qp || resource == Resource::cq || resource == Resource::srq))
    emit_direct(Gap::direct_queue, resource, handle.created_stack);
  if (!given.is_opaque && resource == Resource::pd && given.parent_domain == nullptr)
    close_pd(key_in(handle.device, as<ibv_pd>(address)->handle));
}

bool may_have_unseen_keys(std::uint32_t device, std::uint32_t pd) {
  return has_unseen_keys.load(relaxed) || open_pds.find(key_in(device, pd)) != nullptr;
}

}  // namespace rdmasan::shim
