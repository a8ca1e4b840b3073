#include "model/kernel_names.hpp"

#include <algorithm>
#include <array>

namespace rdmasan {
namespace {

constexpr auto core_modules = std::to_array<std::string_view>(
    {"ib_core", "rdma_cm", "ib_cm", "iw_cm", "ib_uverbs", "rdma_ucm", "ib_umad"});

constexpr auto core_prefixes =
    std::to_array<std::string_view>({"ib_", "rdma_", "cma_", "cm_", "iw_cm_", "iwcm_", "ucma_", "uverbs_"});

constexpr auto core_functions = std::to_array<std::string_view>(
    {"create_qp", "destroy_id", "destroy_id_handler_unlock", "addr_handler", "process_one_req",
     "add_client_context", "remove_client_context", "enable_device_and_get", "disable_device"});

constexpr auto thread_entries = std::to_array<std::string_view>(
    {"process_one_work", "process_scheduled_works", "worker_thread", "rescuer_thread", "kthread",
     "ret_from_fork", "ret_from_fork_asm", "do_syscall_64", "do_syscall_x64", "x64_sys_call",
     "entry_SYSCALL_64", "entry_SYSCALL_64_after_hwframe"});

bool holds(const auto& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

bool is_core_module(std::string_view module) { return holds(core_modules, module); }

bool is_core_frame(const Frame& frame) {
  if (frame.module != kernel_image) return is_core_module(frame.module);
  if (!frame.file.empty()) {
    return frame.file.find("infiniband/core/") != std::string::npos ||
           frame.file.find("include/rdma/") != std::string::npos;
  }
  std::string_view name = plain_function(frame.function);
  while (name.starts_with('_')) name.remove_prefix(1);
  return holds(core_functions, name) ||
         std::any_of(core_prefixes.begin(), core_prefixes.end(), [&](auto p) { return name.starts_with(p); });
}

bool is_thread_entry(std::string_view function) { return holds(thread_entries, plain_function(function)); }

std::string work_function(const Stack& stack) {
  const auto runner =
      std::find_if(stack.begin(), stack.end(), [](const Frame& f) { return is_thread_entry(f.function); });
  const bool is_work =
      runner != stack.begin() && runner != stack.end() && runner->function.starts_with("process_");
  return is_work ? std::string(plain_function(std::prev(runner)->function)) : std::string();
}

const Frame* allocating_driver(const Stack& stack) {
  const auto is_allocator = [](const Frame& frame) {
    const auto has = [&](std::string_view part) { return frame.function.find(part) != std::string::npos; };
    return frame.module == kernel_image &&
           (frame.inlined || has("malloc") || has("zalloc") || has("calloc") || has("realloc") ||
            has("memdup") || has("strdup"));
  };
  const auto caller = std::find_if_not(stack.begin(), stack.end(), is_allocator);
  // vmalloc itself kmallocs a descriptor and a page array, which go with the area.
  const auto is_vmalloc_itself = [](const Frame& frame) {
    return frame.function.starts_with("__vmalloc_node_range");
  };
  if (std::any_of(stack.begin(), caller, is_vmalloc_itself)) return nullptr;
  return caller == stack.end() || caller->module == kernel_image || is_core_module(caller->module) ? nullptr
                                                                                                   : &*caller;
}

}  // namespace rdmasan
