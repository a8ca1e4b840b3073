#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <optional>
#include <span>

#include "shim/abi/api.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

struct Registration {
  Word iova;  // the address by which an SGE names the first byte, unless the MR is zero-based
  Word access;
  std::optional<Word> host_memory;  // device memory, GPU memory and a dma-buf have none

  bool pins() const { return host_memory && (access & IBV_ACCESS_ON_DEMAND) == 0; }
};

// The arguments of a create call, besides its subject, that the shim needs. The others stay empty.
struct CreateArguments {
  bool is_opaque;                  // the new object is no struct of verbs.h, whatever its kind
  std::optional<Registration> mr;  // a umem has one too; an imported or null MR has none
  Word length;                     // of a registration or a buffer
  const ibv_pd* keyed_pd;          // the PD of a new mkey, if it is known
  std::span<const std::uint8_t> devx_command, devx_reply;
  const void* dmah;
  const void* buf;
  void* const* new_buf;  // where ibv_alloc_buf puts its handle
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

// It is safe before the call, because it follows only those pointers that the library is sure to follow.
CreateArguments decode_create(Api api, const Arguments& arguments);

}  // namespace rdmasan::shim
