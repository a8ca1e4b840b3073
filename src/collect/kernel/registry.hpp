#pragma once

#include <map>
#include <unordered_map>

#include "collect/kernel/bpf/records.h"
#include "model/emitter.hpp"
#include "rdma/netlink.hpp"

namespace rdmasan::kernel {

Resource resource_of(int object_kind);

// Which ledger id a kernel address stands for at present. What is older than the watch is known only by its
// netlink number until a probe first sees its address.
class Registry {
 public:
  explicit Registry(Emitter& out) : out_(out) {}

  // Emits a device that is there already, and its objects.
  void adopt(const ListedDevice& listed, const DeviceSnapshot& device_snapshot);

  void describe_device(const device_record& described);
  void forget_device(std::uint64_t address);
  DeviceId device(std::uint64_t address) const;
  DeviceId device_by_index(std::uint32_t index) const;

  ObjectId find(const object_ref& ref, std::uint64_t device);
  // Only among the older objects, which it then no longer holds by number.
  ObjectId claim_older(const object_ref& ref, std::uint64_t device);
  ObjectId at(std::uint64_t address) const;
  void remember(std::uint64_t address, ObjectId id) { objects_[address] = id; }
  void forget(std::uint64_t address, ObjectId id);

 private:
  struct Indexed {
    DeviceId id;
    std::string name;
    bool address_known = false;
  };

  Emitter& out_;
  std::unordered_map<std::uint64_t, DeviceId> devices_;
  std::map<std::uint32_t, Indexed> indexes_;
  std::unordered_map<std::uint64_t, ObjectId> objects_;
  std::map<std::tuple<DeviceId, Resource, std::uint32_t>, ObjectId> older_;
};

}  // namespace rdmasan::kernel
