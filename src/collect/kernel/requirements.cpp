#include "collect/kernel/requirements.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"

namespace rdmasan::kernel {
namespace {

constexpr std::array<const char*, 2> probed_modules{"ib_core", "rdma_cm"};
constexpr const char* or_lab = "; or try the workload in `rdmasan lab`";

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

bool is_loaded(const std::string& module) {
  if (is_there(fs::path("/sys/module") / module)) return true;
  // Built-in code without parameters has no folder there.
  const std::string symbol = module == "ib_core" ? " ib_register_client\n" : " rdma_listen\n";
  return is_there("/sys/class/infiniband") && !is_there("/sys/module/ib_core/initstate") &&
         try_read_file("/proc/kallsyms").value_or("").find(symbol) != std::string::npos;
}

Captured modprobe(std::vector<std::string> arguments) {
  const auto program = find_program("modprobe");
  if (!program) return {{.code = 1}, "modprobe is not installed"};
  arguments.insert(arguments.begin(), *program);
  return capture({.argv = arguments});
}

Prerequisite check(std::string name, bool met, std::string found, std::string remedy) {
  return {.name = std::move(name), .met = met, .detail = std::move(met ? found : remedy)};
}

Prerequisite root() {
  return check("root", may_trace(), "yes", "run it with sudo, or use `rdmasan lab`, which needs no root");
}

Prerequisite btf() {
  return check(
      "kernel BTF", is_there("/sys/kernel/btf/vmlinux"), "/sys/kernel/btf/vmlinux",
      std::string("boot a kernel built with CONFIG_DEBUG_INFO_BTF and CONFIG_DEBUG_INFO_BTF_MODULES") +
          or_lab);
}

std::string no_rdma_remedy() {
  return std::string(
             "install its modules, or boot a kernel with CONFIG_INFINIBAND and "
             "CONFIG_INFINIBAND_ADDR_TRANS") +
         or_lab;
}

}  // namespace

std::string running_release() {
  utsname name{};
  ::uname(&name);
  return name.release;
}

bool core_is_loaded() { return std::all_of(probed_modules.begin(), probed_modules.end(), is_loaded); }

std::vector<Prerequisite> prerequisites() {
  std::vector<Prerequisite> list{root(), btf()};
  for (const char* module : probed_modules) {
    const bool loaded = is_loaded(module);
    list.push_back(check(module, loaded || modprobe({"--dry-run", module}).status.ok(),
                         loaded ? "loaded" : "will be loaded", no_rdma_remedy()));
  }
  return list;
}

void prepare() {
  for (const Prerequisite& need : {root(), btf()}) {
    if (!need.met) throw Failure(fmt::format("watch needs {}", need.name), need.detail);
  }
  for (const char* module : probed_modules) {
    if (is_loaded(module)) continue;
    const Captured attempt = modprobe({module});
    if (!attempt.status.ok()) {
      throw Failure(fmt::format("this kernel has no RDMA support: {} cannot be loaded ({})", module,
                                trim(attempt.output)),
                    no_rdma_remedy());
    }
    say(fmt::format("loaded {}, which was absent", module));
  }
}

}  // namespace rdmasan::kernel
