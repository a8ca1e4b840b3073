#pragma once

#include "shim/datapath/queues.hpp"

// The hooks of posts and polls. When all is well a busy queue takes no lock but its own. They allocate
// nothing and unwind no stack but that of the first send from each site.
namespace rdmasan::shim {

int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused);
int post_recv(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** refused);
int post_srq_recv(ibv_srq* srq, ibv_recv_wr* first, ibv_recv_wr** refused);
int bind_mw(ibv_qp* qp, ibv_mw* window, ibv_mw_bind* binding);
int poll_cq(ibv_cq* cq, int max_count, ibv_wc* completions);

// The extended API calls through pointers in each QP and CQ.
void hook_builders(ibv_qp_ex& qp, Queue& queue, std::uint64_t operations);
// mlx5 overwrites wr_complete when a QP changes state, so the hook must be put back.
void rehook_builders(ibv_qp_ex& qp, Queue& queue);
void hook_extended_cq(ibv_cq_ex& extended, Cq& cq);

template <class... Parameters>
int call_original(AnyFunction original, Parameters... parameters) {
  return reinterpret_cast<int (*)(Parameters...)>(reinterpret_cast<void*>(original))(parameters...);
}

}  // namespace rdmasan::shim
