#include "collect/kernel/fault_table.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/text.hpp"

namespace rdmasan::kernel {

// The CM calls fail with EINVAL, because ib_cm takes ENOMEM from a handler as a wish that the peer try again.
std::span<const FallibleFunction> fault_table() {
  using enum FailedResult;
  // clang-format off
  static constexpr auto table = std::to_array<FallibleFunction>({
    {"ib_alloc_pd",           no_memory, "__ib_alloc_pd"},
    {"ib_alloc_cq",           no_memory, "__ib_alloc_cq __ib_alloc_cq_any"},
    {"ib_create_cq",          no_memory, "__ib_create_cq"},
    {"ib_cq_pool_get",        no_memory},
    {"ib_create_qp",          no_memory, "ib_create_qp_kernel"},
    {"rdma_create_qp",        no_memory},
    {"ib_create_srq",         no_memory, "ib_create_srq_user"},
    {"ib_alloc_mr",           no_memory},
    {"ib_alloc_mr_integrity", no_memory},
    {"ib_mr_pool_init",       no_memory},
    {"rdma_create_ah",        no_memory},
    {"ib_register_mad_agent", no_memory},
    {"ib_register_client",    no_memory},
    {"rdma_create_id",        no_memory, "__rdma_create_kernel_id"},
    {"ib_create_cm_id",       no_memory},
    {"rdma_rw_ctx_init",      no_memory, "rdma_rw_ctx_init rdma_rw_ctx_init_bvec rdma_rw_ctx_signature_init"},
    {"rdma_rw_ctx_post",      no_memory},
    {"ib_map_mr_sg",          invalid},

    {"rdma_bind_addr",        invalid},
    {"rdma_listen",           invalid},
    {"rdma_set_afonly",       invalid},
    {"rdma_resolve_addr",     invalid},
    {"rdma_resolve_route",    invalid},
    {"rdma_connect",          invalid,   "rdma_connect rdma_connect_locked rdma_connect_ece"},
    {"rdma_accept",           invalid,   "rdma_accept rdma_accept_ece"},
    {"rdma_init_qp_attr",     invalid},
    {"ib_cm_listen",          invalid},
    {"ib_cm_init_qp_attr",    invalid},
    // When one of these fails, rdma_connect or rdma_accept also moves the QP to the error state, or rejects.
    {"ib_send_cm_req",        invalid,      "ib_send_cm_req", /*in_rdma_cm=*/true},
    {"ib_send_cm_rep",        invalid,      "ib_send_cm_rep", /*in_rdma_cm=*/true},
    {"ib_send_cm_rtu",        invalid,      "ib_send_cm_rtu", /*in_rdma_cm=*/true},
    {"iw_cm_connect",         invalid,      "iw_cm_connect",  /*in_rdma_cm=*/true},
    {"iw_cm_accept",          invalid,      "iw_cm_accept",   /*in_rdma_cm=*/true},
    {"ib_modify_qp",          not_modified, "ib_modify_qp",   /*in_rdma_cm=*/true},

    {"kmalloc",               null, "__kmalloc __kmalloc_node kmalloc_trace kmalloc_node_trace kmalloc_large "
                                    "kmalloc_large_node __kmalloc_cache __kmalloc_cache_node __kmalloc_large "
                                    "__kmalloc_large_node kmem_cache_alloc_trace kmem_cache_alloc_node_trace"},
    {"kvmalloc",              null, "kvmalloc_node __kvmalloc_node"},
    {"kstrdup",               null, "kstrdup kstrndup kmemdup kmemdup_nul"},
    {"kmem_cache_alloc",      null, "kmem_cache_alloc kmem_cache_alloc_node"},
    {"vmalloc",               null, "vmalloc vzalloc vmalloc_node vzalloc_node __vmalloc"},
    {"alloc_pages",           null, "alloc_pages __alloc_pages"},
  });
  // clang-format on
  return table;
}

const FallibleFunction* fallible_call(std::string_view call) {
  const auto row = std::ranges::find(fault_table(), call, &FallibleFunction::call);
  return row == fault_table().end() ? nullptr : &*row;
}

const FallibleFunction* fallible_symbol(std::string_view symbol) {
  static const auto rows = [] {
    std::unordered_map<std::string_view, const FallibleFunction*> by_symbol;
    for (const FallibleFunction& row : fault_table()) {
      for (const std::string_view name : split(row.symbols, ' ')) by_symbol[name] = &row;
    }
    return by_symbol;
  }();
  constexpr std::string_view suffix = "_noprof";  // the allocators have it since Linux 6.10
  if (symbol.ends_with(suffix)) symbol.remove_suffix(suffix.size());
  const auto row = rows.find(symbol);
  return row == rows.end() ? nullptr : row->second;
}

}  // namespace rdmasan::kernel
