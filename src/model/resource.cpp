#include "model/resource.hpp"

#include <array>

namespace rdmasan {

const ResourceInfo& info(Resource resource) {
  static constexpr auto table = std::to_array<ResourceInfo>({
      {"unknown", "unknown resource", "object", "", 0},
      {"other", "object", "object", "", 3},
      {"context", "device context", "context", "", 0},
      {"pd", "protection domain", "PD", "ib_dealloc_pd", 2},
      {"cq", "completion queue", "CQ", "ib_free_cq or ib_destroy_cq", 3},
      {"cq_share", "pool CQ share", "CQ share", "ib_cq_pool_put", 4},
      {"qp", "queue pair", "QP", "ib_destroy_qp or rdma_destroy_qp", 7},
      {"mr", "memory region", "MR", "ib_dereg_mr", 5},
      {"srq", "shared receive queue", "SRQ", "ib_destroy_srq", 5},
      {"ah", "address handle", "AH", "rdma_destroy_ah", 5},
      {"xrcd", "XRC domain", "XRCD", "ib_dealloc_xrcd_user", 2},
      {"wq", "work queue", "WQ", "ib_destroy_wq_user", 5},
      {"cm_id", "cm_id", "cm_id", "rdma_destroy_id", 8},
  });
  static_assert(table.size() == resource_count);
  const auto index = static_cast<std::size_t>(resource);
  return table[index < table.size() ? index : 0];
}

}  // namespace rdmasan
