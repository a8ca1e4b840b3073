#pragma once

#include <algorithm>
#include <array>
#include <string_view>

// The calls of rdma-core that seem to make or release something, and that api.hpp leaves out on purpose.
namespace rdmasan::shim {

struct UnwrappedCall {
  std::string_view name;
  std::string_view reason;
};

inline constexpr auto unwrapped_calls = std::to_array<UnwrappedCall>({
    {"ibv_free_device_list", "the list is only heap memory"},
    {"rdma_get_devices", "the list is only heap memory, and librdmacm owns the contexts"},
    {"rdma_free_devices", "the list is only heap memory, and librdmacm owns the contexts"},
    {"mlx5dv_get_vfio_device_list", "the list is only heap memory"},
    {"mlx5dv_reserved_qpn_alloc", "it gives a number from a block that libmlx5 frees with the context"},
    {"mlx5dv_reserved_qpn_dealloc", "it returns a number to a block that libmlx5 frees with the context"},
    {"mlx5dv_dm_map_op_addr", "the mapping goes with its device memory"},
    {"efadv_cq_from_ibv_cq_ex", "it gives another view of the same CQ, which cannot poll"},
    {"efadv_qp_from_ibv_qp_ex", "it gives another view of the same QP, which cannot post"},
    {"repoll_create", "it makes a descriptor for waiting on rsockets, and no RDMA object"},
});

// A call is taken to make or release something if one of these words is a part of its name.
inline constexpr auto lifecycle_words =
    std::to_array<std::string_view>({"create", "destroy", "alloc", "dealloc", "free", "reg", "dereg", "rereg",
                                     "open", "close", "import", "unimport", "release"});

constexpr bool is_named_for_lifecycle(std::string_view call) {
  while (!call.empty()) {
    const std::size_t length = std::min(call.find('_'), call.size());
    if (std::ranges::count(lifecycle_words, std::string_view(call.data(), length)) > 0) return true;
    call.remove_prefix(std::min(length + 1, call.size()));
  }
  return false;
}

}  // namespace rdmasan::shim
