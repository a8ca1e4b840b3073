// What the kernel's functions do, as far as a stack that passes through them shows.
#include <array>
#include <span>

#include "base/ascii.hpp"
#include "base/memo.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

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

Resource verb_of(std::string_view function, std::string_view Verb::*names) {
  for (const Verb& verb : verbs) {
    if (is_named(function, verb.*names)) return verb.resource;
  }
  return Resource::unknown;
}

const Meaning* meaning_in(std::span<const Meaning> table, std::string_view function) {
  for (const Meaning& meaning : table) {
    if (is_named(function, meaning.functions)) return &meaning;
  }
  return nullptr;
}

}  // namespace

bool is_named(std::string_view function, std::string_view patterns) {
  function = plain_function(function);
  while (function.starts_with('_')) function.remove_prefix(1);
  return fits_any(function, patterns);
}

Resource made_by(std::string_view function) {
  return memoised(function, [](std::string_view name) { return verb_of(name, &Verb::makers); });
}
Resource released_by(std::string_view function) {
  return memoised(function, [](std::string_view name) { return verb_of(name, &Verb::releasers); });
}

Resource called_back_by(std::string_view function) {
  constexpr auto callers = std::to_array<std::pair<Resource, std::string_view>>({
      {Resource::event_handler, "ib_dispatch_event_clients ib_cache_event_task"},
      {Resource::client, "add_client_context remove_client_context"},
      {Resource::mad_agent, "ib_mad_* timeout_sends"},
      {Resource::ib_cm_id, "cm_process_work cm_work_handler"},
      {Resource::cm_id, "cma_*"},
  });
  const auto* caller =
      std::ranges::find_if(callers, [&](const auto& row) { return is_named(function, row.second); });
  return caller == callers.end() ? Resource::unknown : caller->first;
}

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

bool is_reporting(std::string_view function) {
  return memoised(function, [](std::string_view name) {
    return is_named(
        name,
        "dump_stack* dump_backtrace* show_stack show_trace* warn warn_slowpath* warn_printk report_bug "
        "handle_bug exc_invalid_op asm_exc_* do_trap do_error_trap *invalid_op panic vpanic "
        "check_panic_on_warn machine_kexec crash_kexec oops_end lbug_with_loc libcfs_call_trace "
        "print_report print_address_description* kasan_* asan_* check_memory_region*");
  });
}

bool is_waiting(std::string_view function) {
  return is_named(
      function,
      "switch_to context_switch schedule schedule_timeout* schedule_preempt_disabled schedule_loop "
      "io_schedule* "
      "wait_for_co* do_wait_for_common msleep* mutex_lock* rwsem_down_* flush_work* cancel_work_sync");
}

bool is_blocking(std::string_view function) {
  return is_named(
      function,
      "schedule_preempt_disabled mutex_lock* rwsem_down_* wait_for_completion flush_work* cancel_work_sync");
}

bool is_fault_injection(std::string_view function) { return is_named(function, "should_fail* fail_dump"); }

bool is_teardown(std::string_view function) {
  // A cleanup thread sleeps there all its life.
  return memoised(function, [](std::string_view name) {
    return !is_named(name, "*_thread") &&
           is_named(
               name,
               "*destroy* *dealloc* *dereg* *drain* *disconnect* *unregister* *remove* *_free* *cleanup* "
               "*_close* "
               "*release* *teardown* *shutdown* *_exit *delete_module* disable_device *dellink");
  });
}

bool is_device_removal(std::string_view function) {
  return memoised(function, [](std::string_view name) {
    return is_named(
        name, "remove_client_context disable_device ib_unregister_d* ib_dealloc_device ib_device_release");
  });
}

bool is_dispatcher(std::string_view function) {
  return memoised(function, [](std::string_view name) {
    return is_named(
        name,
        "ib_process_cq* ib_cq_poll_work ib_poll_handler *cm_event_handler *_req_handler cma_ib_handler "
        "cma_work_handler");
  });
}

const Meaning* meaning_of_warning(std::string_view function) { return meaning_in(warnings, function); }
const Meaning* meaning_of_wait(std::string_view function) { return meaning_in(waits, function); }

std::string_view notable_path(const Stack& stack) {
  for (const Frame& frame : stack) {
    const std::string_view name = memoised(frame.function, [](std::string_view function) {
      const auto* path =
          std::ranges::find_if(paths, [&](const Path& p) { return is_named(function, p.functions); });
      return path != paths.end() ? path->name : "";
    });
    if (!name.empty()) return name;
  }
  return {};
}

bool opens_crash(std::string_view message) {
  const std::array openings{"BUG: ",
                            "kernel BUG at ",
                            "Oops: ",
                            "Kernel panic - ",
                            "general protection fault",
                            "int3: ",
                            "invalid opcode:",
                            "divide error:",
                            "PANIC: ",
                            "Unable to handle kernel ",
                            "Internal error: ",
                            "SError Interrupt on "};
  // Like a soft lockup, a workqueue lockup says only that time has passed, which a busy host can cause.
  return !message.starts_with("BUG: workqueue lockup") &&
         std::ranges::any_of(openings, [&](auto text) { return message.starts_with(text); });
}

bool is_outermost(std::string_view function) {
  return memoised(function, [](std::string_view name) {
    return fits_any(name,
                    "ret_from_fork* entry_SYSCALL* system_call_fastpath child_rip el0t_64_sync el0_sync "
                    "ret_from_kernel_thread secondary_startup_64* common_startup_64 rewind_stack_*");
  });
}

bool is_thread_entry(std::string_view function) {
  return fits_any(plain_function(function),
                  "process_one_work process_scheduled_works worker_thread rescuer_thread kthread "
                  "ret_from_fork ret_from_fork_asm do_syscall_64 do_syscall_x64 x64_sys_call "
                  "entry_SYSCALL_64 entry_SYSCALL_64_after_hwframe "
                  "invoke_syscall el0_svc_common do_el0_svc el0_svc el0t_64_sync_handler el0t_64_sync");
}

std::string work_function(const Stack& stack) {
  const auto runner = std::ranges::find_if(stack, [](const Frame& f) { return is_thread_entry(f.function); });
  const bool is_work =
      runner != stack.begin() && runner != stack.end() && runner->function.starts_with("process_");
  return is_work ? std::string(plain_function(std::prev(runner)->function)) : std::string();
}

const Frame* allocating_driver(const Stack& stack) {
  const auto caller = std::ranges::find_if_not(stack, [](const Frame& frame) {
    return frame.module == kernel_image &&
           (frame.inlined ||
            fits_any(frame.function, "*malloc* *zalloc* *calloc* *realloc* *memdup* *strdup*"));
  });
  // vmalloc itself kmallocs a descriptor and a page array, which go with the area.
  const auto is_vmalloc_itself = [](const Frame& frame) {
    return frame.function.starts_with("__vmalloc_node_range");
  };
  if (std::any_of(stack.begin(), caller, is_vmalloc_itself)) return nullptr;
  return caller == stack.end() || caller->module == kernel_image || is_core_module(caller->module) ? nullptr
                                                                                                   : &*caller;
}

}  // namespace rdmasan
