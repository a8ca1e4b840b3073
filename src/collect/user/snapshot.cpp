#include "collect/user/snapshot.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "collect/user/hidden_objects.hpp"
#include "collect/user/pids.hpp"

namespace rdmasan::user {
namespace {

pid_t status_field(pid_t thread, std::string_view name) {
  return static_cast<pid_t>(status_number(thread, name).value_or(0));
}

// cm_ids are left out, because a connection request is listed before the program has taken it. So are
// contexts, because a closed one stays listed while any of its queues is mapped.
Listing list_verbs_objects(Netlink& netlink, const ListedDevice& device) {
  Listing listing;
  // The contexts come last, so that a hidden PD is not listed without its context while a device is opened.
  for (const Resource resource :
       {Resource::pd, Resource::cq, Resource::srq, Resource::qp, Resource::mr, Resource::context}) {
    if (auto objects = netlink.objects(device.index, resource)) listing[resource] = std::move(*objects);
  }
  std::error_code no_driver;
  const fs::path driver =
      fs::read_symlink("/sys/class/infiniband/" + device.name + "/device/driver", no_driver);
  drop_hidden_objects(driver.filename().native(), listing);
  return listing;
}

}  // namespace

std::uint64_t thread_count(pid_t process) { return status_field(process, "Threads"); }

std::optional<KernelCounts> count_descendants_objects(std::span<const pid_t> guests) {
  KernelCounts counts;
  if (!fs::exists("/sys/class/infiniband")) return counts;  // asking would load ib_core
  std::optional<Netlink> netlink;
  try {
    netlink.emplace();
  } catch (const Failure&) {
    return std::nullopt;
  }
  std::map<pid_t, pid_t> processes;
  for (const ListedDevice& device : netlink->devices()) {
    for (const auto& [resource, objects] : list_verbs_objects(*netlink, device)) {
      for (const ListedObject& object : objects) {
        if (!object.thread) continue;
        const auto [entry, is_new] = processes.try_emplace(static_cast<pid_t>(*object.thread));
        if (is_new && descends_from_us(entry->first, guests))
          entry->second = status_field(entry->first, "Tgid");
        if (entry->second != 0) ++counts[{entry->second, resource}];
      }
    }
  }
  return counts;
}

}  // namespace rdmasan::user
