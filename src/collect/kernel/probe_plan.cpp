#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/ascii.hpp"
#include "base/failure.hpp"
#include "collect/kernel/probe_table.hpp"

namespace rdmasan::kernel {
namespace {

constexpr std::array hook_names{"fentry", "fexit", "kprobe", "kretprobe", "raw_tp"};

bool needs_all_checks(Group group) { return group <= Group::references; }

bool is_trampoline(Hook hook) { return hook == Hook::fentry || hook == Hook::fexit; }

std::optional<std::string_view> target_of(const Probe& probe, const KernelFeatures& kernel) {
  const auto found = std::ranges::find_if(probe.targets, [&](std::string_view target) {
    const bool is_tracepoint = probe.hooks.front() == Hook::raw_tp;
    return kernel.has_function(is_tracepoint ? fmt::format("__traceiter_{}", target) : target);
  });
  if (found != probe.targets.end()) return *found;
  // Kprobes and tracepoints need no BTF, so a required one is left to fail when it is attached.
  return is_trampoline(probe.hooks.front()) || probe.need != Need::required
             ? std::nullopt
             : std::optional(probe.targets.back());
}

// An interrupt can make any kernel skip the probe of a free, and frees are frequent.
int spares_of(const PlannedProgram& program, bool is_preemptible) {
  if (program.hook == Hook::raw_tp && program.skip == Skip::loses_free) return is_preemptible ? 2 : 1;
  if (!is_preemptible || !is_trampoline(program.hook)) return 0;
  if (program.skip == Skip::loses_busy_event) return 2;
  return program.skip == Skip::loses_event || program.skip == Skip::loses_free ? 1 : 0;
}

constexpr const char* argument_keeper = "kprobe_keep_arguments";

void add_as_kprobe(PlannedProgram program, Group group, Plan& plan) {
  // The kernel's count of a probe's calls can only be compared with ours in a pause, which I/O does not
  // leave.
  if (program.skip == Skip::loses_busy_event)
    program.skip = group == Group::rw_contexts ? Skip::loses_count : Skip::loses_event;
  if (program.hook == Hook::fexit) {
    plan.programs.push_back(
        {argument_keeper, Hook::kprobe, program.target, program.phase, program.skip, program.kprobed_module});
  }
  plan.programs.push_back(std::move(program));
}

void add_with_spares(const PlannedProgram& program, const KernelFeatures& kernel, Plan& plan) {
  std::vector in_turn{program};
  if (program.skip == Skip::loses_busy_event) in_turn[0].skip = Skip::loses_event;
  const auto add_spare = [&](const char* prefix) {
    in_turn.push_back({prefix + program.name, program.hook, program.target, program.phase, Skip::harmless});
  };
  const int spares = spares_of(program, kernel.is_preemptible);
  if (spares == 2) add_spare("middle_");
  if (spares > 0) add_spare("spare_");
  // A tracepoint runs its oldest program first, and a function its newest.
  if (is_trampoline(program.hook)) std::ranges::reverse(in_turn);
  plan.programs.insert(plan.programs.end(), in_turn.begin(), in_turn.end());
}

}  // namespace

Plan plan(std::span<const Probe> table, const KernelFeatures& kernel, bool all_checks) {
  Plan result;
  std::set<std::string_view> planned;
  std::vector<const Probe*> dropped;
  std::set<Group> left_out;
  for (const Probe& probe : table) {
    if (needs_all_checks(probe.group) && !all_checks) continue;
    if ((probe.group >= Group::modules && !kernel.has_modules) || left_out.contains(probe.group)) continue;
    if (const auto target = target_of(probe, kernel)) {
      planned.insert(probe.name);
      for (const Hook hook : probe.hooks) {
        const std::string name = fmt::format("{}_{}", hook_names.at(static_cast<int>(hook)), probe.name);
        PlannedProgram program{name, hook, std::string(*target), probe.phase, probe.skip};
        if (is_trampoline(hook) && kernel.kprobed_module)
          program.kprobed_module = kernel.kprobed_module(*target);
        program.kprobed_module.empty() ? add_with_spares(program, kernel, result)
                                       : add_as_kprobe(program, probe.group, result);
      }
    } else if (probe.need == Need::optional) {
      dropped.push_back(&probe);
    } else if (probe.need == Need::for_group) {
      dropped.push_back(&probe);
      left_out.insert(probe.group);
    } else if (probe.need == Need::required) {
      throw Failure(fmt::format("this kernel has no {} that could be probed", probe.targets.back()),
                    "check CONFIG_INFINIBAND and CONFIG_INFINIBAND_ADDR_TRANS; if both are set, rdmasan does "
                    "not know this kernel yet");
    }
  }
  for (const Probe* probe : dropped)
    if (!planned.contains(probe->stand_in)) result.missing.emplace(probe->targets.back());
  // Within a phase, fexit programs come first, so that no call is seen to begin but not to end.
  const auto turn = [](const PlannedProgram& p) {
    return std::pair(p.phase, p.hook != Hook::fexit && p.name != argument_keeper);
  };
  std::ranges::stable_sort(result.programs, {}, turn);
  return result;
}

std::string_view probed_function(std::string_view op) { return op.substr(0, op.rfind("_nodrain")); }

std::set<std::string> unknown_api(std::span<const Probe> table, const std::vector<std::string_view>& names) {
  constexpr std::string_view families = "rdma_rw_ctx_* RDMA_RESTRACK_* ib_drain_*";
  // Counters belong to the administrator, an SRQ's work is not counted, and the others make and release
  // nothing.
  constexpr std::string_view known =
      "rdma_rw_ctx_wrs rdma_rw_ctx_post ib_drain_qp_done ib_drain_srq RDMA_RESTRACK_PD RDMA_RESTRACK_CQ "
      "RDMA_RESTRACK_QP RDMA_RESTRACK_CM_ID "
      "RDMA_RESTRACK_MR RDMA_RESTRACK_CTX RDMA_RESTRACK_SRQ RDMA_RESTRACK_COUNTER RDMA_RESTRACK_MAX";
  std::set<std::string> unknown;
  for (const std::string_view name : names) {
    if (fits_any(name, families) && !fits_any(name, known) &&
        std::ranges::count(table, name, &Probe::name) == 0)
      unknown.emplace(name);
  }
  return unknown;
}

}  // namespace rdmasan::kernel
