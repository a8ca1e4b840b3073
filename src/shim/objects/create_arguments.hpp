#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <optional>

#include "shim/abi/api.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

struct Registration {
  Word iova;  // the address by which an SGE names the first byte, unless the MR is zero-based
  Word access;
  std::optional<Word> host_memory;  // device memory and a dmabuf have none

  bool pins() const { return host_memory && (access & IBV_ACCESS_ON_DEMAND) == 0; }
};

// The arguments of a create call, besides its subject, that the shim needs. The others stay empty.
struct CreateArguments {
  bool is_opaque;                  // the new object is no struct of verbs.h, whatever its kind
  std::optional<Registration> mr;  // an imported or null MR has none
  const ibv_dm* dm;
  const ibv_comp_channel* comp_channel;
  const ibv_cq_init_attr_ex* cq_ex;
  const ibv_qp_init_attr* qp;  // also set with `qp_ex`, which begins with the same fields
  const ibv_qp_init_attr_ex* qp_ex;
  bool is_direct_qp;  // a provider's own call decides which of the handles in `qp` it reads
  const ibv_qp_open_attr* open_qp;
  const ibv_srq_init_attr_ex* srq_ex;
  const ibv_parent_domain_init_attr* parent_domain;
  const rdma_event_channel* event_channel;
  rdma_cm_id* const* new_id;  // where the call puts its result
};

// Follows no pointer, so it is safe before the call. A call needs a case only if it fills one of the fields.
inline CreateArguments decode_create(Api api, const Arguments& arguments) {
  const auto& [a, b, c, d, e, f] = arguments;
  switch (api) {
    case Api::ibv_reg_mr_: return {.mr = {{.iova = b, .access = d, .host_memory = b}}};
    case Api::ibv_reg_mr_iova_:
    case Api::ibv_reg_mr_iova2_: return {.mr = {{.iova = d, .access = e, .host_memory = b}}};
    case Api::ibv_reg_dmabuf_mr_: return {.mr = {{.iova = d, .access = f}}};
    case Api::ibv_reg_dm_mr_: return {.mr = {{.iova = 0, .access = e}}, .dm = as<ibv_dm>(b)};
    case Api::ibv_create_cq_: return {.comp_channel = as<ibv_comp_channel>(d)};
    case Api::ibv_create_cq_ex_:
    case Api::mlx5dv_create_cq_:
    case Api::efadv_create_cq_: return {.cq_ex = as<ibv_cq_init_attr_ex>(b)};
    case Api::ibv_create_qp_: return {.qp = as<ibv_qp_init_attr>(b)};
    case Api::ibv_create_qp_ex_: return {.qp = as<ibv_qp_init_attr>(b), .qp_ex = as<ibv_qp_init_attr_ex>(b)};
    case Api::efadv_create_driver_qp_: return {.qp = as<ibv_qp_init_attr>(b), .is_direct_qp = true};
    case Api::mlx5dv_create_qp_:
    case Api::efadv_create_qp_ex_:
      return {.qp = as<ibv_qp_init_attr>(b), .qp_ex = as<ibv_qp_init_attr_ex>(b), .is_direct_qp = true};
    case Api::ibv_open_qp_: return {.open_qp = as<ibv_qp_open_attr>(b)};
    case Api::ibv_create_srq_ex_: return {.srq_ex = as<ibv_srq_init_attr_ex>(b)};
    case Api::ibv_alloc_parent_domain_: return {.parent_domain = as<ibv_parent_domain_init_attr>(b)};
    case Api::rdma_create_id_:
      return {.event_channel = as<rdma_event_channel>(a), .new_id = as<rdma_cm_id*>(b)};
    case Api::rdma_create_ep_: return {.new_id = as<rdma_cm_id*>(a)};
    default: return {};
  }
}

}  // namespace rdmasan::shim
