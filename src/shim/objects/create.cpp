#include <algorithm>

#include "shim/datapath/queues.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/objects/failures.hpp"
#include "shim/objects/lifecycle.hpp"
#include "shim/runtime/stacks.hpp"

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
  if (given.mr && given.mr->pins()) record.bytes = as<ibv_mr>(address)->length;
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
  check(given.comp_channel, Resource::comp_channel);
  check(given.event_channel, Resource::event_channel);
  // An XRC QP ignores the fields of the queues that it lacks.
  if (given.qp == nullptr || given.is_direct_qp || given.qp->qp_type == IBV_QPT_XRC_RECV) return;
  check(given.qp->send_cq, Resource::cq);
  if (given.qp->qp_type == IBV_QPT_XRC_SEND) return;
  check(given.qp->recv_cq, Resource::cq);
  check(given.qp->srq, Resource::srq);
}

}  // namespace

Handle* record_create(const Invocation& call, Resource resource, Word address, const Handle* parent,
                      const CreateArguments& given) {
  CreatedRecord record{.object = session()->last_object.fetch_add(1, relaxed) + 1,
                       .stack = current_stack(call.api),
                       .borrowed = call.row().action == Action::borrow};
  record.head.resource = resource;
  // An object that is made straight from a context may be opaque, so it is not asked for its context.
  const bool is_from_context = call.row().subject == Resource::context;
  if (ibv_context* context =
          is_from_context ? as<ibv_context>(call.arguments[0]) : context_of(address, resource)) {
    record.device = adopt_context(*context, resource == Resource::context).device;
    // A cm_id does not end with its context, which is librdmacm's.
    const Handle* known = resource != Resource::cm_id && resource != Resource::context
                              ? find_handle(word(context), Resource::context)
                              : nullptr;
    if (known != nullptr) record.context = known->id;
  }
  if (!is_from_context) add_parent(record, parent);
  add_parent(record, served_cm_id(call, resource));
  describe_object(record, address, given);
  // The record is sent before the handle can be found, so that no other thread's record of it comes first.
  send(record);
  Handle* handle = add_handle(address, record);
  // An imported context has keys and queues that another process made.
  if (call.api == Api::ibv_import_device_) has_unseen_keys.store(true, relaxed);
  if (handle != nullptr) after_create(*handle, address, given);
  return handle;
}

Word create(const Invocation& call) {
  const CreateArguments given = decode_create(call.api, call.arguments);
  check_other_handles(call.api, given);
  this_process();  // before the kernel lists the object, or the netlink snapshot would take this for a bypass
  const Resource resource = call.row().made;
  const std::uint64_t older = session()->last_object.load(relaxed);
  const Word result = call.forward();
  const KeepErrno keep;
  const Word address = resource != Resource::cm_id     ? result
                       : static_cast<int>(result) == 0 ? word(*given.new_id)
                                                       : 0;
  if (address == 0) {
    if (call.outer == nullptr || call.outer->row().made != resource) emit_failed_create(call, given);
    return result;
  }
  // When one verb calls another, as ibv_reg_mr calls ibv_reg_mr_iova2, the inner hook has made the record.
  const Handle* known = find_handle(address, resource);
  if (!is_usable(known) || known->id <= older) record_create(call, resource, address, call.subject, given);
  return result;
}

}  // namespace rdmasan::shim
