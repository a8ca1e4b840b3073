#pragma once

#include <array>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace rdmasan::kernel {

struct ProbedModule {
  const char* name;
  const char* symbol;  // a function that it exports, which shows whether it is built in
};

// Beside the kernel proper, these are the only modules that get fentry and fexit probes.
inline constexpr std::array<ProbedModule, 3> probed_modules{
    {{"ib_core", "ib_register_client"}, {"rdma_cm", "rdma_listen"}, {"ib_cm", "ib_create_cm_id"}}};

enum class Hook { fentry, fexit, kprobe, kretprobe, raw_tp };

// --checks lifecycle leaves out the first four groups. A kernel without modules does not get the last three.
enum class Group {
  queues,
  rw_contexts,
  memory,
  references,
  objects,
  connections,
  drains,
  pools,
  devices,
  modules,
  registrations,
  ib_cm_ids
};

enum class Phase {
  early,
  late,        // for probes that see something begin, so that nothing is seen whose end could be missed
  per_device,  // attached when a device is first seen, to the functions that its ops point to
};

// What happens if the kernel lacks the function.
enum class Need {
  required,   // `watch` fails
  optional,   // the report says what was not checked, unless the probe's stand-in is attached
  for_group,  // the report says so, and the group's later rows are left out
  if_exists,  // nothing; an exported function cannot have been inlined away, so nobody calls it
};

// What it means when the kernel skips a call of the program, because it was running on that CPU already.
enum class Skip {
  loses_event,
  loses_busy_event,  // the same, for a function that is called for each connection, MR or I/O
  loses_free,        // a block of memory may then look leaked
  loses_count,       // the counts of work requests or rw contexts may then be wrong
  harmless,          // it only hides something
};

// One probed function or tracepoint. It has a BPF program for each hook, such as FENTRY(name).
struct Probe {
  std::string_view name;
  std::vector<Hook> hooks;
  Group group;
  Phase phase;
  Need need;
  Skip skip;
  std::string_view stand_in;  // the name of a probe that sees the same events where this one is absent
  std::vector<std::string_view> targets{name};  // the function's names in different kernels, newest first
};

std::span<const Probe> probe_table();

struct KernelFeatures {
  std::function<bool(std::string_view)> has_function;
  bool has_modules = true;
  bool is_preemptible = false;
  // Set only if the RDMA core lacks BTF. Returns the module of a function, or nothing for the kernel proper.
  std::function<std::string(std::string_view)> kprobed_module;
};

struct PlannedProgram {
  std::string name;  // in the BPF object
  Hook hook;
  std::string target;
  Phase phase;
  Skip skip;
  std::string kprobed_module;  // if set, a kprobe on this module stands in for fentry or fexit
};

struct Plan {
  std::vector<PlannedProgram> programs;  // all that are to be loaded, in the order of attachment
  std::set<std::string> missing;         // the absent functions of optional probes that have no stand-in
};

// Decides which programs a kernel gets, with the spares that calls.bpf.h explains. Throws if the kernel
// lacks the function of a required probe.
Plan plan(std::span<const Probe> table, const KernelFeatures& kernel, bool all_checks);

// Returns the function to probe for a device's post op. An op that ends in _nodrain is an inline stub, which
// takes no kprobe. The function that it calls has the same first arguments, and also sees the driver's own
// drain markers.
std::string_view probed_function(std::string_view op);

// Returns those of the kernel's functions and enumerators that make or release objects which no probe
// follows.
std::set<std::string> unknown_api(std::span<const Probe> table, const std::vector<std::string_view>& names);

}  // namespace rdmasan::kernel
