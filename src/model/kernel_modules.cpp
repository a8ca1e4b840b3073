// Which modules belong to RDMA, and how to recognise their code when it is built into the kernel.
#include <array>

#include "base/ascii.hpp"
#include "base/memo.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

struct Module {
  std::string_view name;
  Role role;
  std::string_view functions;  // by which to know it when it is built in
  std::string_view folder;
};

// The first that fits applies, so the core's wide patterns come last.
constexpr auto modules = std::to_array<Module>({
    {"rdma_rxe", Role::driver, "rxe_*", "infiniband/sw/rxe/"},
    {"siw", Role::driver, "siw_*", "infiniband/sw/siw/"},
    {"rdmavt", Role::driver, "rvt_*", "infiniband/sw/rdmavt/"},
    {"mlx5_ib", Role::driver, "mlx5_ib_* mlx5r_*", "infiniband/hw/mlx5/"},
    {"mlx4_ib", Role::driver, "mlx4_ib_*", "infiniband/hw/mlx4/"},
    {"hfi1", Role::driver, "hfi1_*", "infiniband/hw/hfi1/"},
    {"ib_qib", Role::driver, "qib_*", "infiniband/hw/qib/"},
    {"ib_mthca", Role::driver, "mthca_*", "infiniband/hw/mthca/"},
    {"qedr", Role::driver, "qedr_*", "infiniband/hw/qedr/"},
    {"irdma", Role::driver, "irdma_*", "infiniband/hw/irdma/"},
    {"i40iw", Role::driver, "i40iw_*", "infiniband/hw/i40iw/"},
    {"bnxt_re", Role::driver, "bnxt_re_* bnxt_qplib_*", "infiniband/hw/bnxt_re/"},
    {"iw_cxgb4", Role::driver, "c4iw_*", "infiniband/hw/cxgb4/"},
    {"hns_roce_hw_v2", Role::driver, "hns_roce_*", "infiniband/hw/hns/"},
    {"efa", Role::driver, "efa_*", "infiniband/hw/efa/"},
    {"erdma", Role::driver, "erdma_*", "infiniband/hw/erdma/"},
    {"mana_ib", Role::driver, "mana_ib_*", "infiniband/hw/mana/"},
    {"ocrdma", Role::driver, "ocrdma_*", "infiniband/hw/ocrdma/"},
    {"usnic_verbs", Role::driver, "usnic_*", "infiniband/hw/usnic/"},
    {"vmw_pvrdma", Role::driver, "pvrdma_*", "infiniband/hw/vmw_pvrdma/"},
    {"ionic_rdma", Role::driver, "", "infiniband/hw/ionic/"},
    {"nvme_rdma", Role::protocol, "nvme_rdma_*", "nvme/host/rdma.c"},
    {"nvmet_rdma", Role::protocol, "nvmet_rdma_*", "nvme/target/rdma.c"},
    {"rpcrdma", Role::protocol, "rpcrdma_* xprt_rdma_* svc_rdma_* frwr_*", "sunrpc/xprtrdma/"},
    {"ib_isert", Role::protocol, "isert_*", "infiniband/ulp/isert/"},
    {"ib_iser", Role::protocol, "iser_* iscsi_iser_*", "infiniband/ulp/iser/"},
    {"ib_srpt", Role::protocol, "srpt_*", "infiniband/ulp/srpt/"},
    {"ib_srp", Role::protocol, "srp_free_ch_ib srp_create_ch_ib srp_remove_* srp_create_target srp_add_one",
     "infiniband/ulp/srp/"},
    {"ib_ipoib", Role::protocol, "ipoib_*", "infiniband/ulp/ipoib/"},
    {"opa_vnic", Role::protocol, "opa_vnic_*", "infiniband/ulp/opa_vnic/"},
    {"rtrs_server", Role::protocol, "rtrs_srv_*", "rtrs/rtrs-srv"},
    {"rtrs_client", Role::protocol, "rtrs_clt_*", "rtrs/rtrs-clt"},
    {"rtrs_core", Role::protocol, "rtrs_*", "infiniband/ulp/rtrs/"},
    {"rnbd_client", Role::protocol, "rnbd_clt_*", "rnbd/rnbd-clt"},
    {"rnbd_server", Role::protocol, "rnbd_srv_*", "rnbd/rnbd-srv"},
    {"smbdirect", Role::protocol, "smbdirect_*", "/smbdirect/"},
    {"rds_rdma", Role::protocol, "rds_ib_* rds_iw_*", "net/rds/ib"},
    {"9pnet_rdma", Role::protocol, "p9_rdma_*", "9p/trans_rdma.c"},
    {"ko2iblnd", Role::protocol, "kiblnd_*", "o2iblnd/"},
    {"isert_scst", Role::protocol, "", "isert-scst/"},
    {"nvidia_peermem", Role::protocol, "", "nvidia-peermem/"},
    {"nv_peer_mem", Role::protocol, "", "nv_peer_mem.c"},
    {"ib_uverbs_support", Role::core, "", "infiniband/core/ucaps.c"},
    {"ib_uverbs", Role::core, "ib_uverbs_* uverbs_*", "infiniband/core/uverbs"},
    {"ib_umad", Role::core, "ib_umad_*", "infiniband/core/user_mad.c"},
    {"rdma_ucm", Role::core, "ucma_*", "infiniband/core/ucma.c"},
    {"rdma_cm", Role::core,
     "rdma_create_id rdma_destroy_id rdma_create_qp rdma_destroy_qp rdma_resolve_* rdma_listen "
     "rdma_bind_addr "
     "rdma_connect* rdma_accept rdma_disconnect cma_remove_one cma_process_remove cma_ib_* cma_iw_* "
     "cma_work_handler cma_cm_event_handler cma_listen_on_* cma_cancel_*",
     "infiniband/core/cma"},
    {"ib_cm", Role::core, "ib_create_cm_id ib_destroy_cm_id ib_send_cm_* cm_work_handler cm_destroy_id",
     "infiniband/core/cm.c"},
    {"iw_cm", Role::core, "iw_cm_* iwcm_* iw_create_cm_id iw_destroy_cm_id", "infiniband/core/iwcm.c"},
    {"ib_core", Role::core,
     "ib_* rdma_* nldev_* alloc_gid_entry gid_table_* remove_client_context add_client_context",
     "infiniband/core/"},
});

// Modules that do more than RDMA, and are protocols only in these functions.
struct Transport {
  std::string_view module;
  std::string_view functions;
};

constexpr auto transports = std::to_array<Transport>({{"smc", "smc_ib_* smc_wr_* smcr_*"},
                                                      {"beegfs", "IBVSocket_* IBVBuffer_* RDMASocket_*"},
                                                      {"cifs", "smbd_* smbdirect_*"},
                                                      {"ksmbd", "smb_direct_* smbdirect_*"}});

struct Cache {
  std::string_view names;
  std::string_view module;
};

constexpr auto caches = std::to_array<Cache>({{"rxe-*", "rdma_rxe"},
                                              {"ib_mad*", "ib_core"},
                                              {"rds_ib_*", "rds_rdma"},
                                              {"isert_*", "ib_isert"},
                                              {"iser_*", "ib_iser"},
                                              {"srpt-*", "ib_srpt"},
                                              {"smb_direct_*", "ksmbd"},
                                              {"smbd_*", "cifs"},
                                              {"smbdirect_*", "smbdirect"}});

constexpr std::string_view old_core_modules = "ib_sa ib_mad ib_addr ib_ucm";
constexpr std::string_view other_drivers = "iw_* *_ib hns_roce* ib_ipath ib_ehca";
constexpr std::string_view adapters =
    "mlx4_core mlx5_core mlx_compat qed qede ice i40e idpf bnxt_en cxgb4 hns3 hclge be2net mana ionic enic";

// A probe's stack is known to be about RDMA, so these patterns can be wider than the table's.
constexpr std::string_view core_functions =
    "ib_* rdma_* cma_* cm_* iw_cm_* iwcm_* ucma_* uverbs_* create_qp destroy_id destroy_id_handler_unlock "
    "addr_handler process_one_req add_client_context remove_client_context enable_device_and_get "
    "disable_device";

// Returns nothing if the file does not tell.
std::string_view module_of_file(std::string_view file) {
  // Display and media drivers have a "read DMA" of their own.
  if (fits_any(file, "*drivers/gpu/* *drivers/media/*")) return kernel_image;
  for (const Module& module : modules) {
    if (has(file, module.folder)) return module.name;
  }
  return {};
}

std::string_view module_of_function(std::string_view function) {
  for (const Module& module : modules) {
    if (is_named(function, module.functions)) return module.name;
  }
  for (const Transport& transport : transports) {
    if (is_named(function, transport.functions)) return transport.module;
  }
  return kernel_image;
}

std::string_view built_in_module(const Frame& frame) {
  const std::string_view module =
      memoised(frame.file, [](std::string_view file) { return module_of_file(file); });
  if (!module.empty()) return module;
  return memoised(frame.function, [](std::string_view function) { return module_of_function(function); });
}

}  // namespace

bool is_core_module(std::string_view module) {
  return memoised(module, [](std::string_view name) {
    return std::ranges::any_of(modules,
                               [&](const Module& m) { return m.role == Role::core && m.name == name; });
  });
}

bool serves_background_traffic(std::string_view module) { return fits_any(module, "ib_ipoib smc"); }

bool is_core_frame(const Frame& frame) {
  if (frame.module != kernel_image) return is_core_module(frame.module);
  return frame.file.empty() ? is_named(frame.function, core_functions)
                            : fits_any(frame.file, "*infiniband/core/* *include/rdma/*");
}

Role role_of(const Frame& frame) {
  const std::string_view name = frame.module;
  if (name == kernel_image) return Role::unrelated;
  if (const Module* module = memoised(
          name, [](std::string_view wanted) { return std::ranges::find(modules, wanted, &Module::name); });
      module != modules.end())
    return module->role;
  for (const Transport& transport : transports) {
    if (transport.module == name && is_named(frame.function, transport.functions)) return Role::protocol;
  }
  return memoised(name, [](std::string_view other) {
    if (fits_any(other, old_core_modules)) return Role::core;
    if (fits_any(other, other_drivers)) return Role::driver;
    if (fits_any(other, adapters)) return Role::adapter;
    return fits_any(other, "ib_* *rdma*") && !other.starts_with("mtk") ? Role::protocol : Role::unrelated;
  });
}

void name_modules(Stack& stack) {
  for (Frame& frame : stack) {
    if (frame.module.empty()) frame.module = built_in_module(frame);
  }
  // Names too common to go by, unless the core calls them.
  for (std::size_t i = stack.size(); i-- > 1;) {
    Frame& callee = stack[i - 1];
    if (callee.module == kernel_image && role_of(stack[i]) == Role::core &&
        is_named(callee.function, "disable_device create_qp destroy_id* cma_* cm_* add_modify_gid"))
      callee.module = stack[i].module;
  }
}

std::string_view module_of_cache(std::string_view name) {
  for (const Cache& cache : caches) {
    if (fits_any(name, cache.names)) return cache.module;
  }
  return {};
}

}  // namespace rdmasan
