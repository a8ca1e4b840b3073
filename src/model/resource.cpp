#include "model/resource.hpp"

#include <array>

namespace rdmasan {

const ResourceInfo& info(Resource resource) {
  static constexpr auto table = std::to_array<ResourceInfo>({
      {"unknown", "unknown resource", "object", "", "", 0},
      {"other", "object", "object", "", "", 3},
      {"context", "device context", "context", "", "ibv_close_device", 0},
      {"pd", "protection domain", "PD", "ib_dealloc_pd", "ibv_dealloc_pd", 2},
      {"cq", "completion queue", "CQ", "ib_free_cq or ib_destroy_cq", "ibv_destroy_cq", 3},
      {"cq_share", "pool CQ share", "CQ share", "ib_cq_pool_put", "", 4},
      {"qp", "queue pair", "QP", "ib_destroy_qp or rdma_destroy_qp", "ibv_destroy_qp or rdma_destroy_qp", 7},
      {"mr", "memory region", "MR", "ib_dereg_mr", "ibv_dereg_mr", 5},
      {"srq", "shared receive queue", "SRQ", "ib_destroy_srq", "ibv_destroy_srq", 5},
      {"ah", "address handle", "AH", "rdma_destroy_ah", "ibv_destroy_ah", 5},
      {"xrcd", "XRC domain", "XRCD", "ib_dealloc_xrcd_user", "ibv_close_xrcd", 2},
      {"wq", "work queue", "WQ", "ib_destroy_wq_user", "ibv_destroy_wq", 5},
      {"cm_id", "cm_id", "cm_id", "rdma_destroy_id", "rdma_destroy_id", 8},
      {"comp_channel", "completion channel", "completion channel", "", "ibv_destroy_comp_channel", 1},
      {"event_channel", "CM event channel", "event channel", "", "rdma_destroy_event_channel", 1},
      {"mw", "memory window", "MW", "", "ibv_dealloc_mw", 6},
      {"flow", "flow", "flow", "", "ibv_destroy_flow", 6},
      {"flow_action", "flow action", "flow action", "", "ibv_destroy_flow_action", 3},
      {"rwq_ind_table", "indirection table", "indirection table", "", "ibv_destroy_rwq_ind_table", 6},
      {"td", "thread domain", "thread domain", "", "ibv_dealloc_td", 1},
      {"dm", "device memory block", "device memory block", "", "ibv_free_dm", 3},
      {"counters", "counter set", "counter set", "", "ibv_destroy_counters", 3},
      {"rw_ctx", "RDMA read/write context", "rw context", "rdma_rw_ctx_destroy", "", 6},
      {"gid", "GID table entry", "GID", "rdma_put_gid_attr", "", 3},
  });
  static_assert(table.size() == resource_count);
  const auto index = static_cast<std::size_t>(resource);
  return table[index < table.size() ? index : 0];
}

}  // namespace rdmasan
