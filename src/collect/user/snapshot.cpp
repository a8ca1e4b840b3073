#include "collect/user/snapshot.hpp"

#include <algorithm>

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
Listing list_verbs_objects(Netlink& netlink, const ListedDevice& device, Search search,
                           const auto& is_wanted) {
  const auto may_have = [&](const std::optional<std::vector<ListedObject>>& objects) {
    return !objects || std::ranges::any_of(*objects, [&](const ListedObject& object) {
      // The thread that made the object may have ended.
      return object.module.empty() && (!object.thread || is_wanted(*object.thread));
    });
  };
  Listing listing;
  const bool is_quick = search == Search::quick;
  if (is_quick && !may_have(netlink.objects(device.index, Resource::context))) return listing;
  // The contexts come last, so that a hidden PD is not listed without its context while a device is opened.
  for (const Resource resource :
       {Resource::pd, Resource::cq, Resource::srq, Resource::qp, Resource::mr, Resource::context}) {
    if (is_quick && resource == Resource::mr && listing.contains(Resource::pd) &&
        !may_have(listing[Resource::pd]))
      continue;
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

std::optional<KernelCounts> count_descendants_objects(std::span<const pid_t> guests, Search search) {
  KernelCounts counts;
  if (!fs::exists("/sys/class/infiniband")) return counts;  // asking would load ib_core
  std::optional<Netlink> netlink;
  try {
    netlink.emplace();
  } catch (const Failure&) {
    return std::nullopt;
  }
  std::map<pid_t, pid_t> processes;
  // Returns 0 for a stranger's thread.
  const auto process_of = [&](std::uint32_t thread) {
    const auto [entry, is_new] = processes.try_emplace(static_cast<pid_t>(thread));
    if (is_new && descends_from_us(entry->first, guests)) entry->second = status_field(entry->first, "Tgid");
    return entry->second;
  };
  for (const ListedDevice& device : netlink->devices()) {
    for (const auto& [resource, objects] : list_verbs_objects(*netlink, device, search, process_of)) {
      for (const ListedObject& object : objects) {
        if (const pid_t process = object.thread ? process_of(*object.thread) : 0)
          ++counts[{process, resource}];
      }
    }
  }
  return counts;
}

}  // namespace rdmasan::user
