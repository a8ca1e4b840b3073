#include "shim/objects/mishaps.hpp"

#include <ctime>

#include "shim/objects/lifecycle.hpp"
#include "shim/runtime/channel.hpp"
#include "shim/runtime/faults.hpp"
#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {
namespace {

// After a real failure the QP is in the error state, which flushes the rest of its requests.
void break_qp(ibv_qp* qp) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  const auto* in_rdma_core = reinterpret_cast<const void*>(exported_original(Api::ibv_modify_qp_));
  if (qp != nullptr)
    intercept(Api::ibv_modify_qp_, {word(qp), word(&attributes), IBV_QP_STATE}, in_rdma_core);
}

}  // namespace

void inject_mishaps(ibv_wc& completion, ibv_qp* qp, const void* caller) {
  if (completion.status != IBV_WC_SUCCESS) return;
  const KeepErrno keep;
  if (should_fail(Api::wc_error_, caller)) {
    completion.status = (completion.opcode & IBV_WC_RECV) != 0 ? IBV_WC_WR_FLUSH_ERR : IBV_WC_RETRY_EXC_ERR;
    break_qp(qp);
  } else if (session()->has_peer && should_fail(Api::peer_death_, caller)) {
    session()->wants_peer_dead.store(true);
    session()->ring_bell();
    constexpr timespec time_to_die{.tv_nsec = 500'000'000};
    ::nanosleep(&time_to_die, nullptr);
  }
}

void inject_mishaps(rdma_cm_event& event, const void* caller) {
  constexpr int rejected_by_consumer = 28;
  if (event.event != RDMA_CM_EVENT_ESTABLISHED || event.id->qp_type != IBV_QPT_RC ||
      !should_fail(Api::cm_rejected_, caller))
    return;
  event.event = RDMA_CM_EVENT_REJECTED;
  event.status = rejected_by_consumer;
  event.param.conn = {};
  break_qp(event.id->qp);
}

}  // namespace rdmasan::shim
