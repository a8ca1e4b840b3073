#include "collect/kernel/registry.hpp"

#include "base/proc.hpp"
#include "base/subprocess.hpp"
#include "model/kernel_names.hpp"
#include "model/process_label.hpp"
#include "symbols/kernel_symbols.hpp"

namespace rdmasan::kernel {
namespace {

std::string label_of_thread(std::uint32_t thread) {
  if (thread == 0) return "";
  const auto process = static_cast<pid_t>(status_number(static_cast<pid_t>(thread), "Tgid").value_or(thread));
  return process_label(program_of(process), process);
}

}  // namespace

void Registry::adopt(const ListedDevice& listed, const DeviceSnapshot& device_snapshot) {
  const DeviceId device = out_.new_device();
  indexes_[listed.index] = {device, listed.name, listed.address != 0};
  if (listed.address != 0) devices_[listed.address] = device;
  out_.emit(DeviceDescribed{device, out_.name(listed.name), out_.name(listed.driver)});
  adopt_objects(device, device_snapshot);
}

void Registry::adopt_objects(DeviceId device, const DeviceSnapshot& device_snapshot) {
  std::map<std::uint32_t, std::string> labels;  // by thread
  std::map<std::uint32_t, ObjectId> cm_id_of_qp;
  for (const auto& [resource, objects] : device_snapshot) {
    for (const ListedObject& object : objects) {
      Created created{.object = out_.new_object(),
                      .resource = resource,
                      .traits = trait::preexisting | trait::listed,
                      .device = device,
                      .declared_owner = out_.name(object.module),
                      .number = object.number,
                      .bytes = object.bytes};
      if (object.has_lost_module) {
        created.declared_owner = out_.name(lost_module);
      } else if (object.module.empty()) {
        const auto [label, is_new] = labels.try_emplace(object.thread.value_or(0));
        if (is_new) label->second = label_of_thread(label->first);
        created.traits |= trait::of_process;
        created.declared_owner = out_.name(program_in(label->second));
        created.task = out_.name(label->second);
      }
      if (object.pd) created.parents[0] = value_at(preexisting_, {device, Resource::pd, *object.pd});
      if (resource == Resource::qp) created.parents[1] = cm_id_of_qp[object.number];
      if (object.qp) cm_id_of_qp[*object.qp] = created.object;
      preexisting_[{device, resource, object.number}] = created.object;
      out_.emit(created);
      if (object.listening) out_.emit(CmStateChanged{created.object, CmState::listening});
    }
  }
}

void Registry::describe_device(const device_record& described) {
  const auto index = static_cast<std::uint32_t>(described.head.value);
  const auto holder = indexes_.find(index);
  DeviceId& id = devices_[described.head.device];
  if (id == DeviceId::none) {
    const bool is_preexisting =
        holder != indexes_.end() && !holder->second.address_known && holder->second.name == described.name;
    id = is_preexisting ? holder->second.id : out_.new_device();
  }
  // Until it is registered, a device has the index 0, which may belong to another device.
  if (described.name[0] != '\0' && (holder == indexes_.end() || holder->second.id == id)) {
    indexes_[index] = {id, described.name, true};
  }
  // A built-in driver has no module, but names its own objects after the module that it would be.
  std::string driver = described.driver;
  if (const auto op = KernelFrame::parse(described.ops[0]); op && driver.empty()) {
    Stack frames{{.function = op->function}};
    name_modules(frames);
    if (role_of(frames.front()) == Role::driver) driver = frames.front().module;
  }
  out_.emit(DeviceDescribed{id, out_.name(described.name), out_.name(driver), described.completion_vectors});
}

void Registry::forget_device(std::uint64_t address) {
  const DeviceId id = device(address);
  std::erase_if(indexes_, [&](const auto& entry) { return entry.second.id == id; });
  devices_.erase(address);
}

ObjectId Registry::find(const object_ref& ref, std::uint64_t device) {
  if (ref.address == 0) return ObjectId::none;
  if (const ObjectId id = at(ref.address); id != ObjectId::none) return id;
  const ObjectId preexisting = claim_preexisting(ref, device);
  if (preexisting != ObjectId::none) remember(ref.address, preexisting);
  return preexisting;
}

ObjectId Registry::claim_preexisting(const object_ref& ref, std::uint64_t device_address) {
  if (ref.listed == 0 || preexisting_.empty()) return ObjectId::none;
  const auto entry = preexisting_.extract({device(device_address), Resource{ref.kind}, ref.number});
  return entry ? entry.mapped() : ObjectId::none;
}

void Registry::release_vanished(std::vector<ObjectId> vanished) {
  std::ranges::sort(vanished);
  const auto has_vanished = [&](const auto& entry) {
    return std::ranges::binary_search(vanished, entry.second);
  };
  std::erase_if(objects_, has_vanished);
  std::erase_if(preexisting_, has_vanished);
  for (const ObjectId object : vanished) out_.emit(Released{object});
}

void Registry::forget(std::uint64_t address, ObjectId id) {
  if (at(address) == id) objects_.erase(address);
}

}  // namespace rdmasan::kernel
