#include <infiniband/mlx5dv.h>

#include <algorithm>

#include "shim/datapath/queues.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/objects/devx.hpp"
#include "shim/objects/failures.hpp"
#include "shim/objects/lifecycle.hpp"
#include "shim/runtime/stacks.hpp"
#include "shim/runtime/unknown_calls.hpp"

namespace rdmasan::shim {
namespace {

void add_parent(CreatedRecord& record, const Handle* parent) {
  if (parent == nullptr || parent->state.load(relaxed) == State::destroyed) return;
  auto* place =
      std::ranges::find_if(record.parents, [&](std::uint64_t id) { return id == 0 || id == parent->id; });
  if (place != record.parents.end()) *place = parent->id;
}

// Fills in what the new object's own fields and the arguments of its create call say about it.
void describe_object(CreatedRecord& record, Word address, const CreateArguments& given) {
  const auto parent = [&](const void* object, Resource kind) {
    if (object != nullptr) add_parent(record, find_handle(word(object), kind));
  };
  record.is_pinned = given.mr && given.mr->pins();
  // Memory that is paged in on demand is not held, and may be the whole address space.
  if (!given.mr || (given.mr->access & IBV_ACCESS_ON_DEMAND) == 0) record.bytes = given.length;
  parent(given.keyed_pd, Resource::pd);
  if (record.is_devx) {
    for (const Handle* used : devx_parents(given.devx_command, record.device)) add_parent(record, used);
  }
  if (given.is_opaque) return;
  const Resource resource = record.head.resource;
  if (resource == Resource::cq) parent(as<ibv_cq>(address)->channel, Resource::comp_channel);
  if (resource == Resource::cm_id) parent(as<rdma_cm_id>(address)->channel, Resource::event_channel);
  if (resource == Resource::wq) {
    parent(as<ibv_wq>(address)->pd, Resource::pd);
    parent(as<ibv_wq>(address)->cq, Resource::cq);
  }
  if (resource == Resource::qp) {
    const auto& qp = *as<ibv_qp>(address);
    record.number = qp.qp_num;
    parent(qp.pd, Resource::pd);
    parent(qp.send_cq, Resource::cq);
    parent(qp.recv_cq, Resource::cq);
    parent(qp.srq, Resource::srq);
  }
  parent(given.dmah, Resource::dmah);
  parent(given.buf, Resource::buf);
  parent(given.dm, Resource::dm);
  if (given.open_qp != nullptr) parent(given.open_qp->xrcd, Resource::xrcd);
  if (const auto* domain = given.parent_domain) {
    parent(domain->pd, Resource::pd);
    parent(domain->td, Resource::td);
  }
  if (const auto* qp = given.qp_ex; qp != nullptr && !given.is_direct_qp) {
    if ((qp->comp_mask & IBV_QP_INIT_ATTR_XRCD) != 0) parent(qp->xrcd, Resource::xrcd);
    if ((qp->comp_mask & IBV_QP_INIT_ATTR_IND_TABLE) != 0) parent(qp->rwq_ind_tbl, Resource::rwq_ind_table);
  }
  if (const auto* srq = given.srq_ex) {
    if ((srq->comp_mask & IBV_SRQ_INIT_ATTR_PD) != 0) parent(srq->pd, Resource::pd);
    if ((srq->comp_mask & IBV_SRQ_INIT_ATTR_XRCD) != 0) parent(srq->xrcd, Resource::xrcd);
    if ((srq->comp_mask & IBV_SRQ_INIT_ATTR_CQ) != 0) parent(srq->cq, Resource::cq);
  }
}

// Returns the cm_id for which librdmacm is making a QP, a CQ or the like. All ids share its PD and XRCD.
const Handle* served_cm_id(const Invocation& call, Resource made) {
  if (made == Resource::context || made == Resource::pd || made == Resource::xrcd || made == Resource::cm_id)
    return nullptr;
  for (const Invocation* outer = call.outer; outer != nullptr; outer = outer->outer) {
    if (outer->row().subject == Resource::cm_id) return outer->subject;
  }
  return nullptr;
}

// Checks the handles that a create call takes besides its subject.
void check_other_handles(Api api, const CreateArguments& given) {
  const auto check = [&](const void* object, Resource resource) {
    if (object != nullptr) check_handle(word(object), resource, api);
  };
  check(given.keyed_pd, Resource::pd);
  check(given.comp_channel, Resource::comp_channel);
  check(given.event_channel, Resource::event_channel);
  // An XRC QP ignores the fields of the queues that it lacks.
  if (given.qp == nullptr || given.is_direct_qp || given.qp->qp_type == IBV_QPT_XRC_RECV) return;
  check(given.qp->send_cq, Resource::cq);
  if (given.qp->qp_type == IBV_QPT_XRC_SEND) return;
  check(given.qp->recv_cq, Resource::cq);
  check(given.qp->srq, Resource::srq);
}

// Returns 0 if the call has failed.
Word made_object(const Invocation& call, const CreateArguments& given, Word result) {
  if (call.row().made == Resource::cm_id) return static_cast<int>(result) == 0 ? word(*given.new_id) : 0;
  return call.row().made == Resource::buf && result != 0 ? word(*given.new_buf) : result;
}

// The kernel has accepted the memory, so it is a GPU's if no ordinary page lies there. A buffer that is
// backed by a dma-buf is registered through that, and then the MR's address is an offset.
bool is_host_memory(const CreateArguments& given, Word address) {
  const Word memory = given.mr && given.mr->pins() ? given.mr->host_memory.value_or(0) : 0;
  if (memory == 0) return true;
  return given.buf != nullptr ? word(as<ibv_mr>(address)->addr) == memory : has_ordinary_page(memory);
}

// All who ask for a plain non-cached UAR get the one that belongs to the context, and freeing it does
// nothing.
bool is_shared_uar(const Invocation& call) {
  return call.api == Api::mlx5dv_devx_alloc_uar_ && (call.arguments[1] & MLX5DV_UAR_ALLOC_TYPE_NC) != 0;
}

// Returns null if only the call's subject can tell. An opaque object is never asked for its context.
ibv_context* context_for(const Invocation& call, Resource resource, Word address,
                         const CreateArguments& given) {
  if (call.row().subject == Resource::context) return as<ibv_context>(call.arguments[0]);
  return given.keyed_pd != nullptr ? given.keyed_pd->context : context_of(address, resource);
}

}  // namespace

Handle* record_create(const Invocation& call, Resource resource, Word address, const Handle* parent,
                      const CreateArguments& given) {
  CreatedRecord record{.object = session()->last_object.fetch_add(1, relaxed) + 1,
                       .stack = current_stack(call.api),
                       .borrowed = call.row().action == Action::borrow,
                       .is_devx = call.api == Api::mlx5dv_devx_obj_create_};
  record.head.resource = resource;
  if (ibv_context* context = context_for(call, resource, address, given)) {
    const Context& adopted = adopt_context(*context, resource == Resource::context);
    record.device = adopted.device;
    record.device_name = adopted.device_name;
    // A cm_id does not end with its context, which is librdmacm's.
    const Handle* known = resource != Resource::cm_id && resource != Resource::context
                              ? find_handle(word(context), Resource::context)
                              : nullptr;
    if (known != nullptr) record.context = known->id;
  } else if (given.is_opaque && parent != nullptr) {
    record.device = parent->device;
    record.device_name = parent->device_name;
    record.context = parent->context;
  }
  if (record.is_devx) record.number = devx_number(given.devx_reply);
  if (call.row().subject != Resource::context) add_parent(record, parent);
  add_parent(record, served_cm_id(call, resource));
  describe_object(record, address, given);
  // The record is sent before the handle can be found, so that no other thread's record of it comes first.
  send(record);
  Handle* handle = add_handle(address, record);
  // An imported context has keys and queues that another process made.
  if (call.api == Api::ibv_import_device_) has_unseen_keys.store(true, relaxed);
  if (resource == Resource::context) emit_unknown_imports();
  if (handle == nullptr) return nullptr;
  if (record.is_devx) remember_number(*handle, record.number);
  if (resource == Resource::umem) remember_number(*handle, as<mlx5dv_devx_umem>(address)->umem_id);
  after_create(*handle, address, given);
  return handle;
}

Word create(const Invocation& call) {
  CreateArguments given = decode_create(call.api, call.arguments);
  check_other_handles(call.api, given);
  this_process();  // before the kernel lists the object, or the netlink snapshot would take this for a bypass
  const std::uint64_t older = session()->last_object.load(relaxed);
  const Word result = call.forward();
  const KeepErrno keep;
  const Word address = made_object(call, given, result);
  if (address == 0) {
    if (call.outer == nullptr || call.outer->row().made != call.row().made) emit_failed_create(call, given);
    return result;
  }
  if (is_shared_uar(call)) return result;
  if (given.mr && !is_host_memory(given, address)) given.mr->host_memory.reset();
  // A command is read only now, because a bad pointer to it makes the call fail, and not crash.
  const Resource resource =
      call.api == Api::mlx5dv_devx_obj_create_ ? devx_kind(given.devx_command) : call.row().made;
  if (!given.devx_command.empty() && resource == Resource::mkey && call.subject != nullptr)
    given.keyed_pd =
        devx_pd(given.devx_command, adopt_context(*as<ibv_context>(call.arguments[0]), false).device);
  // When one verb calls another, as ibv_reg_mr calls ibv_reg_mr_iova2, the inner hook has made the record.
  const Handle* known = find_handle(address, resource);
  if (!is_usable(known) || known->id <= older) record_create(call, resource, address, call.subject, given);
  return result;
}

}  // namespace rdmasan::shim
