#include "lab/kernels/kernel_config.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cpu_lab.hpp"

namespace rdmasan::lab {

KernelConfig::KernelConfig(std::string_view text) {
  constexpr std::string_view prefix = "CONFIG_";
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t equals = line.find('=');
    if (!line.starts_with(prefix) || equals == std::string_view::npos) continue;
    // As in Kconfig, a later line wins.
    values_[std::string(line.substr(prefix.size(), equals - prefix.size()))] = line.substr(equals + 1);
  }
}

std::vector<std::string> KernelConfig::lacking(const std::vector<std::string>& options) const {
  std::vector<std::string> absent;
  for (const std::string& option : options) {
    const auto found = values_.find(option);
    if (found == values_.end() || found->second == "n") absent.push_back(option);
  }
  return absent;
}

std::vector<std::string> KernelConfig::options() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : values_) {
    if (value == "y" || value == "m") names.push_back(name);
  }
  return names;
}

std::vector<Purpose> lab_purposes(bool soft_roce, bool tracing) {
  return {
      {"booting",
       {"64BIT",
        "PRINTK",
        "TTY",
        cpu::serial_option,
        cpu::serial_option + std::string("_CONSOLE"),
        "BLK_DEV_INITRD",
        "BINFMT_ELF",
        "BINFMT_SCRIPT",
        "PROC_FS",
        "SYSFS",
        "DEVTMPFS",
        "SHMEM",
        "TMPFS",
        "MULTIUSER",
        "FUTEX",
        "SIGNALFD",
        "PCI",
        "VIRTIO_PCI",
        "VIRTIO_CONSOLE",
        "NET",
        "NET_9P",
        "NET_9P_VIRTIO",
        "9P_FS",
        "OVERLAY_FS"},
       true},
      {"Soft-RoCE", {"INET", "DUMMY", "INFINIBAND", "INFINIBAND_ADDR_TRANS", "RDMA_RXE"}, soft_roce},
      {"tracing",
       {"BPF_SYSCALL", "BPF_JIT", "BPF_EVENTS", "PERF_EVENTS", "KALLSYMS", "DEBUG_INFO_BTF", "KPROBES",
        "KPROBE_EVENTS", "FUNCTION_TRACER", "DYNAMIC_FTRACE", "DYNAMIC_FTRACE_WITH_DIRECT_CALLS", "EPOLL"},
       tracing},
      {"tracing modules", {"MODULES", "MODULE_UNLOAD", "DEBUG_INFO_BTF_MODULES"}},
      {"user-space verbs", {"INFINIBAND_USER_ACCESS"}},
      {"an interactive shell", {"UNIX98_PTYS"}},
  };
}

void check_config(const KernelConfig& config, const std::vector<Purpose>& purposes) {
  std::string report;
  std::string flags;
  bool fatal = false;
  for (const Purpose& purpose : purposes) {
    const std::vector<std::string> lacking = config.lacking(purpose.options);
    if (lacking.empty()) continue;
    fatal = fatal || purpose.required;
    report += fmt::format("\n    for {}{}: CONFIG_{}", purpose.name, purpose.required ? "" : " (optional)",
                          join(lacking, " CONFIG_"));
    flags += " -e " + join(lacking, " -e ");
  }
  if (report.empty()) return;
  const std::string cause = "this kernel lacks config options" + report;
  if (!fatal) return say(cause);
  throw Failure(
      cause, fmt::format("run `scripts/config{}` on its .config, then `make olddefconfig {} modules`", flags,
                         cpu::kernel_target));
}

}  // namespace rdmasan::lab
