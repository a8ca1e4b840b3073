#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/failure.hpp"
#include "collect/kernel/probe_table.hpp"

namespace rdmasan::kernel {
namespace {

constexpr std::array hook_names{"fentry", "fexit", "kprobe", "kretprobe", "raw_tp"};

bool needs_all_checks(Group group) {
  return group == Group::queues || group == Group::rw_contexts || group == Group::memory;
}

std::optional<std::string_view> target_of(const Probe& probe, const KernelFeatures& kernel) {
  const auto found = std::ranges::find_if(probe.targets, kernel.has_function);
  if (found != probe.targets.end()) return *found;
  // Kprobes and tracepoints need no BTF, so only attaching them shows whether their target exists.
  const bool needs_btf = probe.hooks.front() == Hook::fentry || probe.hooks.front() == Hook::fexit;
  return needs_btf ? std::nullopt : std::optional(probe.targets.back());
}

}  // namespace

Plan plan(std::span<const Probe> table, const KernelFeatures& kernel, bool all_checks) {
  Plan result;
  std::set<std::string_view> planned;
  std::vector<const Probe*> dropped;
  for (const Probe& probe : table) {
    if (needs_all_checks(probe.group) && !all_checks) continue;
    if (probe.group == Group::modules && !kernel.has_modules) continue;
    if (const auto target = target_of(probe, kernel)) {
      planned.insert(probe.name);
      for (const Hook hook : probe.hooks) {
        const std::string name = fmt::format("{}_{}", hook_names.at(static_cast<int>(hook)), probe.name);
        result.programs.push_back({name, hook, std::string(*target), probe.phase, probe.skip});
      }
    } else if (probe.need == Need::optional) {
      dropped.push_back(&probe);
    } else {
      throw Failure(fmt::format("this kernel has no {} that could be probed", probe.targets.back()),
                    "check CONFIG_INFINIBAND and CONFIG_INFINIBAND_ADDR_TRANS; if both are set, rdmasan does "
                    "not know this kernel yet");
    }
  }
  for (const Probe* probe : dropped)
    if (!planned.contains(probe->stand_in)) result.missing.emplace(probe->targets.back());
  // Within a phase, fexit programs come first, so that no call is seen to begin but not to end.
  const auto turn = [](const PlannedProgram& p) { return std::pair(p.phase, p.hook != Hook::fexit); };
  std::ranges::stable_sort(result.programs, {}, turn);
  return result;
}

}  // namespace rdmasan::kernel
