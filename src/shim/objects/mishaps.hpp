#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "shim/runtime/support.hpp"

// The failures that come from the fabric or the peer, and not from a call. `caller` is the program's code
// that is about to get the completion or the event.
namespace rdmasan::shim {

// `wc_error` turns a successful completion into a failed one, and `peer_death` has the sweep kill its peer.
void inject_mishaps(ibv_wc& completion, ibv_qp* qp, const void* caller);
// `cm_rejected` turns the event that establishes a connection into a rejection.
void inject_mishaps(rdma_cm_event& event, const void* caller);

}  // namespace rdmasan::shim
