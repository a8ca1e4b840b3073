#include "collect/kernel/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/failure.hpp"
#include "collect/kernel/older_calls.hpp"
#include "collect/kernel/requirements.hpp"

namespace rdmasan::kernel {
namespace {

// A teardown that is only passing through is gone by the second look.
std::vector<BlockedTask> tasks_that_stay_blocked() {
  constexpr Time pause = std::chrono::milliseconds(500);
  const std::vector<BlockedTask> before = blocked_tasks();
  if (before.empty()) return {};
  std::this_thread::sleep_for(pause);
  std::vector<BlockedTask> tasks = blocked_tasks();
  std::erase_if(tasks, [&](const BlockedTask& now) {
    return std::ranges::none_of(before, [&](const BlockedTask& then) {
      return then.task.thread == now.task.thread && then.calls == now.calls;
    });
  });
  for (BlockedTask& task : tasks) task.asleep = std::max(task.asleep, pause);
  return tasks;
}

DeviceUse use_of(const SurveyedDevice& surveyed) {
  DeviceUse use{surveyed.device.name, surveyed.device.driver};
  for (const auto& [resource, objects] : surveyed.objects) {
    const std::uint64_t limit = surveyed.limits[static_cast<std::size_t>(resource)];
    use.kinds.push_back({resource, objects.size(), limit > 0 ? std::optional(limit) : std::nullopt});
  }
  return use;
}

// Only processes own contexts, so listing those is always safe.
std::vector<SurveyedDevice> ask_netlink(bool is_unguarded, std::vector<DeviceUse>& uses) {
  Netlink netlink;
  std::vector<SurveyedDevice> devices;
  for (const ListedDevice& listed : netlink.devices()) {
    SurveyedDevice& device = devices.emplace_back(SurveyedDevice{listed});
    DeviceUse& use = uses.emplace_back(DeviceUse{listed.name});
    const Tally counts = netlink.counts(listed.index);
    for (const Resource resource : listed_kinds()) {
      use.kinds.push_back({resource, counts[static_cast<std::size_t>(resource)]});
      if (!is_unguarded && resource != Resource::context) continue;
      if (auto objects = netlink.objects(listed.index, resource))
        device.objects.emplace_back(resource, std::move(*objects));
    }
  }
  return devices;
}

}  // namespace

Survey survey_machine(bool is_unguarded, Emitter& out) {
  const std::vector<fs::path> folders = device_folders();
  if (folders.empty() && !fs::exists("/sys/class/infiniband"))
    return {};  // asking netlink would load ib_core
  const bool sees_stacks = try_read_file("/proc/self/stack").has_value();
  if (!sees_stacks) out.emit(Unchecked{"which tasks are blocked in a teardown, which needs root", true});
  const std::vector<BlockedTask> tasks = sees_stacks ? tasks_that_stay_blocked() : decltype(tasks)();

  KernelSymbols symbols(running_release(), {});
  std::optional<KernelMemory> memory;
  std::vector<SurveyedDevice> devices;
  std::vector<DeviceUse> uses;
  try {
    devices = read_restrack(memory.emplace(symbols));
    std::ranges::transform(devices, std::back_inserter(uses), use_of);
    if (!memory->shares_pids()) out.emit(Unchecked{"the processes outside this PID namespace", true});
  } catch (const Failure& failure) {
    memory.reset();
    out.emit(Unchecked{
        fmt::format("the devices' limits{}: {}; {}", is_unguarded ? "" : ", and who holds each object",
                    failure.what(), failure.remedy()),
        !is_unguarded});
    if (!is_unguarded) {
      out.emit(
          Unchecked{"what `rdma resource` would list; --unguarded lists it, but that crashes a kernel in "
                    "which an unloaded module has left an object"});
    }
    devices = ask_netlink(is_unguarded, uses);
    for (const fs::path& folder : folders) {
      if (std::ranges::count(uses, folder.filename().string(), &DeviceUse::name) == 0)
        out.emit(Unchecked{"{}, which netlink hides while a removal is under way", true, folder.filename()});
    }
  }

  Registry registry(out);
  for (const SurveyedDevice& device : devices) registry.adopt(device.device, device.objects);
  OlderCalls(out, registry, symbols).announce(tasks, devices, memory ? &*memory : nullptr);
  return {std::move(uses), memory || is_unguarded};
}

}  // namespace rdmasan::kernel
