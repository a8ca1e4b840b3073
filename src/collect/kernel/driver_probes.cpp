#include "collect/kernel/driver_probes.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <array>

#include "symbols/kernel_symbols.hpp"
#include "watch.skel.h"

namespace rdmasan::kernel {

bool DriverProbes::cover(const device_record& device) {
  const auto& programs = skeleton_.progs;
  const std::array<std::pair<bpf_program*, bpf_program*>, DRIVER_OPS> probes{
      {{programs.driver_post_send, programs.driver_posted},
       {programs.driver_post_recv, programs.driver_posted},
       {programs.driver_poll_cq, programs.driver_polled}}};
  for (std::size_t op = 0; op < probes.size(); ++op) {
    const auto function = KernelFrame::parse(device.ops[op]);
    if (!function) return true;
    const auto [entry, is_new] = links_.try_emplace({function->module, function->function});
    const std::string name =
        function->module == kernel_image ? function->function : function->module + ':' + function->function;
    if (is_new) {
      entry->second.emplace_back(bpf_program__attach_kprobe(probes[op].second, true, name.c_str()),
                                 bpf_link__destroy);
      entry->second.emplace_back(bpf_program__attach_kprobe(probes[op].first, false, name.c_str()),
                                 bpf_link__destroy);
    }
    if (entry->second.front() && entry->second.back()) continue;
    // A driver that has come and gone already has refused nothing.
    return function->module != kernel_image &&
           try_read_file(fs::path("/sys/module") / function->module / "initstate") != "live\n";
  }
  const __u8 probed = 1;
  return bpf_map_update_elem(bpf_map__fd(skeleton_.maps.probed_devices), &device.head.device, &probed,
                             BPF_ANY) == 0;
}

void DriverProbes::module_freed(const std::string& module) {
  std::erase_if(links_, [&](const auto& entry) { return entry.first.first == module; });
}

}  // namespace rdmasan::kernel
