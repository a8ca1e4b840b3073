#include "collect/kernel/requirements.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include "base/ascii.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/module_index.hpp"
#include "collect/kernel/probe_table.hpp"

namespace rdmasan::kernel {
namespace {

constexpr const char* no_rdma_remedy =
    "install its modules, or boot a kernel with CONFIG_INFINIBAND and CONFIG_INFINIBAND_ADDR_TRANS; "
    "or try the workload in `rdmasan lab`";

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool may_trace() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> data{};
  return ::syscall(SYS_capget, &header, data.data()) == 0 &&
         (data[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN)) != 0;
}

bool is_loaded(const ProbedModule& module) {
  if (is_there(fs::path("/sys/module") / module.name)) return true;
  // Built-in code without parameters has no folder there. libkmod would know of it only from /lib/modules,
  // which a kernel that has everything built in need not have.
  const std::string line_end = fmt::format(" {}\n", module.symbol);
  return is_there("/sys/class/infiniband") && !is_there("/sys/module/ib_core/initstate") &&
         try_read_file("/proc/kallsyms").value_or("").find(line_end) != std::string::npos;
}

Prerequisite check(std::string name, bool met, std::string found, std::string remedy) {
  return {.name = std::move(name), .met = met, .detail = std::move(met ? found : remedy)};
}

std::vector<Prerequisite> root_and_btf() {
  return {check("root", may_trace(), "yes", "run it with sudo, or use `rdmasan lab`, which needs no root"),
          check("kernel BTF", is_there("/sys/kernel/btf/vmlinux"), "/sys/kernel/btf/vmlinux",
                "boot a kernel built with CONFIG_DEBUG_INFO_BTF and CONFIG_DEBUG_INFO_BTF_MODULES; "
                "or try the workload in `rdmasan lab`")};
}

}  // namespace

std::string running_release() {
  utsname name{};
  ::uname(&name);
  return name.release;
}

bool is_preemptible() {
  // A kernel whose model can be switched lists the models, with the current one in parentheses.
  if (const auto models = try_read_file("/sys/kernel/debug/sched/preempt"))
    return !fits_any(*models, "*(none)* *(voluntary)*");
  return has(try_read_file("/proc/version").value_or(""), " PREEMPT");
}

bool core_is_loaded() { return std::ranges::all_of(probed_modules, is_loaded); }

std::vector<Prerequisite> prerequisites() {
  std::vector<Prerequisite> list = root_and_btf();
  for (const ProbedModule& module : probed_modules) {
    const bool loaded = is_loaded(module);
    list.push_back(check(module.name, loaded || ModuleIndex().load(module.name, true) == 0,
                         loaded ? "loaded" : "will be loaded", no_rdma_remedy));
  }
  return list;
}

void prepare() {
  for (const Prerequisite& need : root_and_btf()) {
    if (!need.met) throw Failure(fmt::format("watch needs {}", need.name), need.detail);
  }
  for (const ProbedModule& module : probed_modules) {
    if (is_loaded(module)) continue;
    if (const int error = ModuleIndex().load(module.name)) {
      throw Failure(fmt::format("this kernel has no RDMA support: {} cannot be loaded ({})", module.name,
                                std::strerror(-error)),
                    no_rdma_remedy);
    }
    say(fmt::format("loaded {}, which was absent", module.name));
  }
}

}  // namespace rdmasan::kernel
