#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <algorithm>

#include "shim/datapath/queues.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/objects/lifecycle.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

class Description {
 public:
  explicit Description(CreatedRecord& record) : record_(record) {}

  void parent(const Handle* handle) {
    if (handle == nullptr || handle->state.load(relaxed) == State::dead) return;
    auto* place = std::find_if(record_.parents.begin(), record_.parents.end(),
                               [&](std::uint64_t id) { return id == 0 || id == handle->id; });
    if (place != record_.parents.end()) *place = handle->id;
  }
  void parent(const void* object, Resource resource) {
    if (object != nullptr) parent(find_handle(word(object), resource));
  }

  void read(const Invocation& call, Resource resource, Word address) {
    const Arguments& arguments = call.arguments;
    switch (resource) {
      case Resource::pd:
        if (call.api != Api::ibv_alloc_parent_domain_) break;
        parent(as<ibv_parent_domain_init_attr>(arguments[1])->pd, Resource::pd);
        return parent(as<ibv_parent_domain_init_attr>(arguments[1])->td, Resource::td);
      case Resource::cq: return parent(as<ibv_cq>(address)->channel, Resource::comp_channel);
      case Resource::qp: return read_qp(call, *as<ibv_qp>(address));
      case Resource::mr: return read_mr(call, *as<ibv_mr>(address));
      case Resource::srq: return read_srq(call);
      case Resource::wq:
        parent(as<ibv_wq>(address)->pd, Resource::pd);
        return parent(as<ibv_wq>(address)->cq, Resource::cq);
      case Resource::cm_id: return parent(as<rdma_cm_id>(address)->channel, Resource::event_channel);
      default: break;
    }
  }

 private:
  void read_qp(const Invocation& call, const ibv_qp& qp) {
    record_.number = qp.qp_num;
    parent(qp.pd, Resource::pd);
    parent(qp.send_cq, Resource::cq);
    parent(qp.recv_cq, Resource::cq);
    parent(qp.srq, Resource::srq);
    if (call.api == Api::ibv_open_qp_) parent(as<ibv_qp_open_attr>(call.arguments[1])->xrcd, Resource::xrcd);
    if (call.api != Api::ibv_create_qp_ex_) return;
    const auto& attributes = *as<ibv_qp_init_attr_ex>(call.arguments[1]);
    if ((attributes.comp_mask & IBV_QP_INIT_ATTR_XRCD) != 0) parent(attributes.xrcd, Resource::xrcd);
    if ((attributes.comp_mask & IBV_QP_INIT_ATTR_IND_TABLE) != 0)
      parent(attributes.rwq_ind_tbl, Resource::rwq_ind_table);
  }

  void read_mr(const Invocation& call, const ibv_mr& mr) {
    if (call.api == Api::ibv_reg_dm_mr_) parent(as<void>(call.arguments[1]), Resource::dm);
    const bool has_iova = call.api == Api::ibv_reg_mr_iova_ || call.api == Api::ibv_reg_mr_iova2_;
    const bool of_host_memory = has_iova || call.api == Api::ibv_reg_mr_;
    const bool pins = of_host_memory && (call.arguments[has_iova ? 4 : 3] & IBV_ACCESS_ON_DEMAND) == 0;
    if (pins) record_.bytes = mr.length;
  }

  void read_srq(const Invocation& call) {
    if (call.api != Api::ibv_create_srq_ex_) return;
    const auto& attributes = *as<ibv_srq_init_attr_ex>(call.arguments[1]);
    if ((attributes.comp_mask & IBV_SRQ_INIT_ATTR_PD) != 0) parent(attributes.pd, Resource::pd);
    if ((attributes.comp_mask & IBV_SRQ_INIT_ATTR_XRCD) != 0) parent(attributes.xrcd, Resource::xrcd);
    if ((attributes.comp_mask & IBV_SRQ_INIT_ATTR_CQ) != 0) parent(attributes.cq, Resource::cq);
  }

  CreatedRecord& record_;
};

// The cm_id for which librdmacm is making a QP, a CQ or the like. Its shared PD and XRCD are for no one id.
const Handle* served_cm_id(const Invocation& call, Resource made) {
  if (made == Resource::context || made == Resource::pd || made == Resource::xrcd || made == Resource::cm_id)
    return nullptr;
  for (const Invocation* outer = call.outer; outer != nullptr; outer = outer->outer) {
    if (outer->row().subject == Resource::cm_id) return outer->subject;
  }
  return nullptr;
}

// The handles that a create takes besides its first argument.
void check_other_handles(const Invocation& call) {
  const auto check = [&](const void* object, Resource resource) {
    if (object != nullptr) check_handle(word(object), resource, call.api);
  };
  if (call.api == Api::ibv_create_cq_) check(as<void>(call.arguments[3]), Resource::comp_channel);
  if (call.api == Api::rdma_create_id_) check(as<void>(call.arguments[0]), Resource::event_channel);
  if ((call.api == Api::ibv_create_qp_ || call.api == Api::ibv_create_qp_ex_) && call.arguments[1] != 0) {
    const auto& attributes = *as<ibv_qp_init_attr>(call.arguments[1]);
    if (attributes.qp_type == IBV_QPT_XRC_RECV) return;  // it ignores these fields
    check(attributes.send_cq, Resource::cq);
    if (attributes.qp_type == IBV_QPT_XRC_SEND) return;
    check(attributes.recv_cq, Resource::cq);
    check(attributes.srq, Resource::srq);
  }
}

Word made_by(const Invocation& call, Word result) {
  if (call.row().made != Resource::cm_id) return result;
  return static_cast<int>(result) != 0 ? 0
                                       : *as<Word>(call.arguments[call.api == Api::rdma_create_id_ ? 1 : 0]);
}

}  // namespace

Handle* record_birth(const Invocation& call, Resource resource, Word address, const Handle* sponsor) {
  CreatedRecord record{.object = session()->last_object.fetch_add(1, relaxed) + 1,
                       .stack = current_stack(call.api),
                       .borrowed = call.row().action == Action::borrow};
  record.head.resource = resource;
  if (ibv_context* context = context_of(address, resource)) {
    record.device = take_up_context(*context, resource == Resource::context).device;
    // A cm_id does not end with its context, which is librdmacm's.
    const Handle* known = resource != Resource::cm_id && resource != Resource::context
                              ? find_handle(word(context), Resource::context)
                              : nullptr;
    if (known != nullptr) record.context = known->id;
  }
  Description description(record);
  description.parent(sponsor);
  description.parent(served_cm_id(call, resource));
  description.read(call, resource, address);
  // Before the handle can be found, so that no other thread's record of it comes first.
  send(record);
  Handle* handle =
      add_handle(address, {resource, record.object, record.context, record.device, record.stack});
  if (handle != nullptr) after_birth(*handle, call, address);
  return handle;
}

Word create(const Invocation& call) {
  check_other_handles(call);
  this_process();  // before the kernel lists the object, or the netlink snapshot would take this for a bypass
  const Resource resource = call.row().made;
  const std::uint64_t older = session()->last_object.load(relaxed);
  const Word result = call.forward();
  const KeepErrno keep;
  const Word address = made_by(call, result);
  if (address == 0) {
    if (call.outer != nullptr && call.outer->row().made == resource) return result;
    CreateFailedRecord record{.error = errno};
    record.stack = current_stack(call.api);
    record.head.resource = resource;
    send(record);
    return result;
  }
  // One verb may call another, such as ibv_reg_mr and ibv_reg_mr_iova2, and then the inner hook has it
  // already.
  const Handle* known = find_handle(address, resource);
  if (is_usable(known) && known->id > older) return result;
  record_birth(call, resource, address, call.row().subject == Resource::context ? nullptr : call.subject);
  return result;
}

}  // namespace rdmasan::shim
