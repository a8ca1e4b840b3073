#include "collect/kernel/registry.hpp"

#include <fmt/core.h>

#include <array>

#include "base/files.hpp"
#include "base/text.hpp"

namespace rdmasan::kernel {

Resource resource_of(int object_kind) {
  static constexpr std::array resources{Resource::unknown, Resource::context, Resource::pd,   Resource::cq,
                                        Resource::qp,      Resource::mr,      Resource::srq,  Resource::ah,
                                        Resource::xrcd,    Resource::wq,      Resource::cm_id};
  static_assert(resources.size() == KIND_COUNT);
  return resources.at(object_kind);
}

void Registry::adopt(const ListedDevice& listed, const DeviceSnapshot& device_snapshot) {
  const DeviceId device = out_.new_device();
  indexes_[listed.index] = {device, listed.name};
  out_.emit(DeviceDescribed{device, out_.name(listed.name)});
  std::map<std::uint32_t, ObjectId> cm_id_of_qp;
  for (const auto& [resource, objects] : device_snapshot) {
    for (const ListedObject& object : objects) {
      Created created{.object = out_.new_object(),
                      .resource = resource,
                      .traits = trait::preexisting | trait::listed,
                      .device = device,
                      .declared_owner = out_.name(object.module),
                      .number = object.number};
      if (object.module.empty()) {
        created.traits |= trait::of_process;
        const auto name = try_read_file(fmt::format("/proc/{}/comm", object.thread.value_or(0)));
        created.declared_owner = out_.name(trim(name.value_or("")));
      }
      if (const auto pd = older_.find({device, Resource::pd, object.pd.value_or(0)});
          object.pd && pd != older_.end()) {
        created.parents[0] = pd->second;
      }
      if (resource == Resource::qp) created.parents[1] = cm_id_of_qp[object.number];
      if (object.qp) cm_id_of_qp[*object.qp] = created.object;
      older_[{device, resource, object.number}] = created.object;
      out_.emit(created);
      if (object.listening) out_.emit(CmStateChanged{created.object, CmState::listening});
    }
  }
}

void Registry::describe_device(const device_record& described) {
  const auto index = static_cast<std::uint32_t>(described.head.value);
  DeviceId& id = devices_[described.head.device];
  if (id == DeviceId::none) {
    const auto older = indexes_.find(index);
    const bool is_older =
        older != indexes_.end() && !older->second.address_known && older->second.name == described.name;
    id = is_older ? older->second.id : out_.new_device();
  }
  // Until it is registered, a device has the index 0, which may be another's.
  const auto holder = indexes_.find(index);
  if (described.name[0] != '\0' && (holder == indexes_.end() || holder->second.id == id)) {
    indexes_[index] = {id, described.name, true};
  }
  out_.emit(DeviceDescribed{id, out_.name(described.name), out_.name(described.driver)});
}

void Registry::forget_device(std::uint64_t address) {
  const DeviceId id = device(address);
  std::erase_if(indexes_, [&](const auto& entry) { return entry.second.id == id; });
  devices_.erase(address);
}

DeviceId Registry::device(std::uint64_t address) const {
  const auto entry = devices_.find(address);
  return entry == devices_.end() ? DeviceId::none : entry->second;
}

DeviceId Registry::device_by_index(std::uint32_t index) const {
  const auto entry = indexes_.find(index);
  return entry == indexes_.end() ? DeviceId::none : entry->second.id;
}

ObjectId Registry::find(const object_ref& ref, std::uint64_t device) {
  if (ref.address == 0) return ObjectId::none;
  if (const ObjectId id = at(ref.address); id != ObjectId::none) return id;
  const ObjectId older = claim_older(ref, device);
  if (older != ObjectId::none) remember(ref.address, older);
  return older;
}

ObjectId Registry::claim_older(const object_ref& ref, std::uint64_t device_address) {
  if (ref.listed == 0 || older_.empty()) return ObjectId::none;
  const auto entry = older_.extract({device(device_address), resource_of(ref.kind), ref.number});
  return entry ? entry.mapped() : ObjectId::none;
}

ObjectId Registry::at(std::uint64_t address) const {
  const auto entry = objects_.find(address);
  return entry == objects_.end() ? ObjectId::none : entry->second;
}

void Registry::forget(std::uint64_t address, ObjectId id) {
  if (const auto entry = objects_.find(address); entry != objects_.end() && entry->second == id)
    objects_.erase(entry);
}

}  // namespace rdmasan::kernel
