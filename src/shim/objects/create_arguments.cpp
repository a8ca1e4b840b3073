#include "shim/objects/create_arguments.hpp"

#include <infiniband/mlx5dv.h>

#include "shim/objects/handles.hpp"

namespace rdmasan::shim {
namespace {

// The layout of struct ibv_mr_init_attr, which is newer than the headers that the shim is built with. Only
// the fields that `mask` names are valid, and an older program's struct ends before `buf`.
struct MrAttributes {
  enum Bit : std::uint8_t { has_iova = 1, has_address = 2, has_dmah = 16, has_buf = 32 };
  std::size_t length;
  std::uint32_t access;
  std::uint64_t mask;
  std::uint64_t iova;
  Word address;
  int fd;
  std::uint64_t fd_offset;
  const void* dmah;
  const void* buf;

  bool has(Bit bit) const { return (mask & bit) != 0; }
};

CreateArguments decode(const MrAttributes& given) {
  using enum MrAttributes::Bit;
  const auto memory = given.has(has_address) ? std::optional(given.address) : std::nullopt;
  return {.mr = {{.iova = given.has(has_iova) ? given.iova : memory.value_or(0),
                  .access = given.access,
                  .host_memory = memory}},
          .length = given.length,
          .dmah = given.has(has_dmah) ? given.dmah : nullptr,
          .buf = given.has(has_buf) ? given.buf : nullptr};
}

CreateArguments decode(const mlx5dv_devx_umem_in& given) {
  const bool is_dmabuf = (given.comp_mask & MLX5DV_UMEM_MASK_DMABUF) != 0;
  return {.mr = {{.iova = word(given.addr),
                  .access = given.access,
                  .host_memory = is_dmabuf ? std::nullopt : std::optional(word(given.addr))}},
          .length = given.size};
}

// A call needs a case only if it fills one of the fields.
CreateArguments decode_arguments(Api api, const Arguments& arguments) {
  const auto& [a, b, c, d, e, f] = arguments;
  switch (api) {
    case Api::ibv_reg_mr_: return {.mr = {{.iova = b, .access = d, .host_memory = b}}, .length = c};
    case Api::ibv_reg_mr_iova_:
    case Api::ibv_reg_mr_iova2_: return {.mr = {{.iova = d, .access = e, .host_memory = b}}, .length = c};
    case Api::mlx5dv_reg_dmabuf_mr_:
    case Api::ibv_reg_dmabuf_mr_: return {.mr = {{.iova = d, .access = f}}, .length = c};
    case Api::ibv_reg_dm_mr_: return {.mr = {{.iova = 0, .access = e}}, .length = d, .dm = as<ibv_dm>(b)};
    case Api::ibv_reg_mr_ex_: return b != 0 ? decode(*as<MrAttributes>(b)) : CreateArguments{};
    case Api::ibv_reg_buf_mr_:
      return {.mr = {{.iova = c, .access = e, .host_memory = c}}, .length = d, .buf = as<void>(b)};
    case Api::ibv_alloc_buf_: return {.length = b, .new_buf = as<void*>(c)};
    case Api::mlx5dv_devx_umem_reg_: return {.mr = {{.iova = b, .access = d, .host_memory = b}}, .length = c};
    case Api::mlx5dv_devx_umem_reg_ex_:
      return b != 0 ? decode(*as<mlx5dv_devx_umem_in>(b)) : CreateArguments{};
    case Api::mlx5dv_create_mkey_: return {.keyed_pd = a != 0 ? as<mlx5dv_mkey_init_attr>(a)->pd : nullptr};
    case Api::mlx5dv_devx_obj_create_:
      return {.devx_command = {as<std::uint8_t>(b), c}, .devx_reply = {as<std::uint8_t>(d), e}};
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

}  // namespace

CreateArguments decode_create(Api api, const Arguments& arguments) {
  CreateArguments given = decode_arguments(api, arguments);
  given.is_opaque = is_opaque_kind(row_of(api).made);
  return given;
}

}  // namespace rdmasan::shim
