#include "explain/kernel/knowledge.hpp"

#include <array>
#include <span>

#include "explain/input/ascii.hpp"

namespace rdmasan::explain {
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

struct Verb {
  Resource resource;
  std::string_view makers;
  std::string_view releasers;
};

constexpr auto verbs = std::to_array<Verb>({
    {Resource::rw_ctx, "rdma_rw_ctx_init* rdma_rw_ctx_signature_init rdma_rw_init_*", "rdma_rw_ctx_destroy*"},
    {Resource::gid, "alloc_gid_entry", "gid_table_release* release_gid_table* free_gid_entry*"},
    {Resource::srq, "*create_srq* *alloc_srq*", "*destroy_srq*"},
    {Resource::qp, "*create_qp* *alloc_qp* *create_kernel_qp* *create_user_qp*",
     "*destroy_qp* *drain_qp* *drain_sq* *drain_rq* *_qp_cleanup *_qp_do_cleanup"},
    {Resource::cq, "*create_cq* *alloc_cq* ib_cq_pool_get", "*destroy_cq* *free_cq* ib_cq_pool_*"},
    {Resource::pd, "*_alloc_pd*", "*dealloc_pd*"},
    {Resource::mr, "*alloc_mr* *reg_user_mr* *_reg_mr *get_dma_mr* *_cache_mr *implicit_mr ib_mr_pool_init",
     "*dereg_mr* ib_mr_pool_destroy"},
    {Resource::mw, "*_alloc_mw*", "*dealloc_mw*"},
    {Resource::ah, "*create_ah* *create_user_ah*", "*destroy_ah*"},
    {Resource::xrcd, "*_alloc_xrcd*", "*dealloc_xrcd*"},
    {Resource::wq, "ib_create_wq *_ib_create_wq", "ib_destroy_wq* *_ib_destroy_wq"},
    {Resource::flow, "*_ib_create_flow", "*_ib_destroy_flow"},
    {Resource::context, "*_alloc_ucontext*", "*dealloc_ucontext*"},
    {Resource::cm_id,
     "rdma_create_id rdma_create_kernel_id rdma_create_user_id *create_cm_id* *cm_alloc_id* ucma_create_id",
     "*destroy_id* *destroy_cm_id*"},
});

constexpr auto warnings = std::to_array<Meaning>({
    {"ib_cq_pool_cleanup ib_cq_pool_destroy", Resource::cq, false, "a pool CQ was still in use",
     "someone took it with ib_cq_pool_get and did not give it back with ib_cq_pool_put"},
    {"rxe_pool_cleanup", Resource::unknown, false, "one of rxe's object pools was not empty",
     "each WARNING is one kind of object that a user of the device never destroyed"},
    {"gid_table_release_one release_gid_table", Resource::gid, false,
     "a GID table entry was still referenced",
     "a QP, address handle or cm_id that was never destroyed holds such a reference"},
    {"uverbs_destroy_ufile_hw", Resource::unknown, true,
     "a process's RDMA objects could not all be destroyed",
     "a destroy failed while the kernel cleaned up after the process, so the object stays for good"},
    {"ib_dealloc_pd*", Resource::pd, true, "a protection domain was freed while in use",
     "a QP, MR, SRQ or address handle on it had not been destroyed"},
    {"ib_free_cq ib_destroy_cq*", Resource::cq, true, "a completion queue could not be destroyed",
     "usually a QP that uses it had not been destroyed"},
    {"ib_destroy_qp*", Resource::qp, true, "a queue pair was destroyed while in use",
     "usually MRs from its pool had not been given back"},
    {"rxe_cleanup", Resource::unknown, true, "rxe gave up waiting for an object's last reference",
     "the object was destroyed while something, often a packet in flight, still held it"},
});

constexpr auto waits = std::to_array<Meaning>({
    {"ib_drain_sq ib_drain_rq ib_drain_qp ib_drain_srq", Resource::qp, true, "draining a queue pair",
     "the drain waits for a flush completion, which never comes if the device loses it or nobody polls the "
     "CQ"},
    {"cma_remove_one cma_process_remove", Resource::cm_id, false, "waiting for a device's cm_ids to go",
     "a user of rdma_cm did not destroy its cm_id on RDMA_CM_EVENT_DEVICE_REMOVAL"},
    {"rdma_destroy_id destroy_id cm_destroy_id ib_destroy_cm_id destroy_cm_id iw_destroy_cm_id",
     Resource::cm_id, true, "destroying a cm_id",
     "the destroy waits for the cm_id's last reference, or for its event handler"},
    {"ib_uverbs_remove_one", Resource::other, false, "waiting for user space to close a device",
     "a process still has the device's uverbs file open"},
    {"disable_device remove_client_context ib_unregister_device*", Resource::unknown, false,
     "waiting for a device's last reference", "a client of the device has not let go of it"},
});

struct Path {
  std::string_view functions;
  std::string_view name;
};

constexpr auto paths = std::to_array<Path>({
    {"target_qf_do_work transport_complete_qf transport_write_pending_qf", "the queue-full retry"},
    {"*error_recovery_work", "error recovery"},
    {"*reconnect_ctrl_work *reconnect_work", "a reconnect"},
    {"*reset_ctrl_work", "a controller reset"},
    {"cma_req_handler cma_ib_req_handler iw_conn_req_handler", "an incoming connection"},
    {"ib_register_device", "the device's registration"},
    {"do_exit", "a process's exit"},
});

std::string_view bare(std::string_view function) {
  function = plain_function(function);
  while (function.starts_with('_')) function.remove_prefix(1);
  return function;
}

bool is(std::string_view function, std::string_view patterns) { return fits_any(bare(function), patterns); }

std::string_view built_in_module(const Frame& frame) {
  // Display and media drivers have a "read DMA" of their own.
  if (fits_any(frame.file, "*drivers/gpu/* *drivers/media/*")) return kernel_image;
  for (const Module& module : modules) {
    if (has(frame.file, module.folder)) return module.name;
  }
  for (const Module& module : modules) {
    if (is(frame.function, module.functions)) return module.name;
  }
  for (const Transport& transport : transports) {
    if (is(frame.function, transport.functions)) return transport.module;
  }
  return kernel_image;
}

Resource verb_of(std::string_view function, std::string_view Verb::*names) {
  for (const Verb& verb : verbs) {
    if (is(function, verb.*names)) return verb.resource;
  }
  return Resource::unknown;
}

const Meaning* meaning_in(std::span<const Meaning> table, std::string_view function) {
  for (const Meaning& meaning : table) {
    if (is(function, meaning.functions)) return &meaning;
  }
  return nullptr;
}

}  // namespace

Role role_of(const Frame& frame) {
  const std::string_view name = frame.module;
  if (name == kernel_image) return Role::unrelated;
  for (const Module& module : modules) {
    if (module.name == name) return module.role;
  }
  for (const Transport& transport : transports) {
    if (transport.module == name && is(frame.function, transport.functions)) return Role::protocol;
  }
  if (fits_any(name, old_core_modules)) return Role::core;
  if (fits_any(name, other_drivers)) return Role::driver;
  if (fits_any(name, adapters)) return Role::adapter;
  return fits_any(name, "ib_* *rdma*") && !name.starts_with("mtk") ? Role::protocol : Role::unrelated;
}

void name_modules(Stack& stack) {
  for (Frame& frame : stack) {
    if (frame.module.empty()) frame.module = built_in_module(frame);
  }
  // Names too common to go by, unless the core calls them.
  for (std::size_t i = stack.size(); i-- > 1;) {
    Frame& callee = stack[i - 1];
    if (callee.module == kernel_image && role_of(stack[i]) == Role::core &&
        is(callee.function, "disable_device create_qp destroy_id* cma_* cm_* add_modify_gid"))
      callee.module = stack[i].module;
  }
}

Resource made_by(std::string_view function) { return verb_of(function, &Verb::makers); }
Resource released_by(std::string_view function) { return verb_of(function, &Verb::releasers); }

Resource resource_named(std::string_view name) {
  std::string id(name.starts_with("rxe-") ? name.substr(4) : name);
  for (char& c : id) c = static_cast<char>(is_letter(c) ? c | ' ' : c);
  if (id == "ctx" || id == "uc") return Resource::context;
  if (id == "counter") return Resource::counters;
  for (std::size_t i = 0; i < resource_count; ++i) {
    if (info(static_cast<Resource>(i)).id == id) return static_cast<Resource>(i);
  }
  return Resource::other;
}

std::string_view module_of_cache(std::string_view name) {
  for (const Cache& cache : caches) {
    if (fits_any(name, cache.names)) return cache.module;
  }
  return {};
}

bool is_reporting(std::string_view function) {
  return is(function,
            "dump_stack* dump_backtrace* show_stack show_trace* warn warn_slowpath* warn_printk report_bug "
            "handle_bug exc_invalid_op asm_exc_* do_trap do_error_trap *invalid_op panic vpanic "
            "check_panic_on_warn machine_kexec crash_kexec oops_end lbug_with_loc libcfs_call_trace "
            "print_report print_address_description* kasan_* asan_* check_memory_region*");
}

bool is_waiting(std::string_view function) {
  return is(function,
            "switch_to context_switch schedule schedule_timeout* schedule_preempt_disabled schedule_loop "
            "io_schedule* "
            "wait_for_co* do_wait_for_common msleep* mutex_lock* rwsem_down_* flush_work* cancel_work_sync");
}

bool is_blocking(std::string_view function) {
  return is(
      function,
      "schedule_preempt_disabled mutex_lock* rwsem_down_* wait_for_completion flush_work* cancel_work_sync");
}

bool is_fault_injection(std::string_view function) { return is(function, "should_fail* fail_dump"); }

bool is_teardown(std::string_view function) {
  // A cleanup thread sleeps there all its life.
  return !is(function, "*_thread") &&
         is(function,
            "*destroy* *dealloc* *dereg* *drain* *disconnect* *unregister* *remove* *_free* *cleanup* "
            "*_close* "
            "*release* *teardown* *shutdown* *_exit *delete_module* disable_device *dellink");
}

bool is_device_removal(std::string_view function) {
  return is(function,
            "remove_client_context disable_device ib_unregister_d* ib_dealloc_device ib_device_release");
}

bool is_dispatcher(std::string_view function) {
  return is(function,
            "ib_process_cq* ib_cq_poll_work ib_poll_handler *cm_event_handler *_req_handler cma_ib_handler "
            "cma_work_handler");
}

const Meaning* meaning_of_warning(std::string_view function) { return meaning_in(warnings, function); }
const Meaning* meaning_of_wait(std::string_view function) { return meaning_in(waits, function); }

std::string_view notable_path(const Stack& stack) {
  for (const Frame& frame : stack) {
    for (const Path& path : paths) {
      if (is(frame.function, path.functions)) return path.name;
    }
  }
  return {};
}

}  // namespace rdmasan::explain
