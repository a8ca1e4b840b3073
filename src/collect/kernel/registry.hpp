#pragma once

#include <map>
#include <unordered_map>

#include "collect/kernel/bpf/records.h"
#include "model/emitter.hpp"
#include "rdma/netlink.hpp"

namespace rdmasan::kernel {

// Returns the value for `key`, or an empty value, such as ObjectId::none, if the map has none.
template <class Map>
typename Map::mapped_type value_at(const Map& map, const typename Map::key_type& key) {
  const auto entry = map.find(key);
  return entry == map.end() ? typename Map::mapped_type{} : entry->second;
}

// Maps kernel addresses to ledger ids. A preexisting device or object, one that is older than the watch, is
// known only by its netlink number until a probe first sees its address.
class Registry {
 public:
  explicit Registry(Emitter& out) : out_(out) {}

  // Emits a preexisting device and its objects.
  void adopt(const ListedDevice& listed, const DeviceSnapshot& device_snapshot);
  void adopt_objects(DeviceId device, const DeviceSnapshot& device_snapshot);
  // Emits the release of objects that have gone unseen.
  void release_vanished(std::vector<ObjectId> vanished);

  void describe_device(const device_record& described);
  void forget_device(std::uint64_t address);
  DeviceId device(std::uint64_t address) const { return value_at(devices_, address); }
  DeviceId device_by_index(std::uint32_t index) const { return value_at(indexes_, index).id; }

  // Looks for the object by its address, and then by its number among the preexisting objects.
  ObjectId find(const object_ref& ref, std::uint64_t device);
  // Looks only by number. The number of an object that is found is then forgotten.
  ObjectId claim_preexisting(const object_ref& ref, std::uint64_t device);
  ObjectId at(std::uint64_t address) const { return value_at(objects_, address); }
  void remember(std::uint64_t address, ObjectId id) { objects_[address] = id; }
  void forget(std::uint64_t address, ObjectId id);

 private:
  struct Indexed {
    DeviceId id{};
    std::string name;
    bool address_known = false;
  };

  Emitter& out_;
  std::unordered_map<std::uint64_t, DeviceId> devices_;
  std::map<std::uint32_t, Indexed> indexes_;
  std::unordered_map<std::uint64_t, ObjectId> objects_;
  std::map<std::tuple<DeviceId, Resource, std::uint32_t>, ObjectId> preexisting_;
};

}  // namespace rdmasan::kernel
