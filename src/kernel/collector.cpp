#include "kernel/collector.hpp"

#include <fmt/core.h>

#include "kernel/requirements.hpp"
#include "kernel/tasks.hpp"

namespace rdmasan::kernel {

using std::chrono::duration_cast;

Collector::Collector(const CollectorOptions& options, std::chrono::steady_clock::time_point origin,
                     Emitter& out)
    : origin_(origin),
      ring_bytes_(options.ring_bytes),
      out_(out),
      symbols_(running_release(), options.debug_folders),
      registry_(out),
      translator_(out, registry_, symbols_),
      probes_(options.ring_bytes, [this](const record& next) {
        out_.advance(duration_cast<Time>(std::chrono::nanoseconds(next.time) - origin_.time_since_epoch()));
        translator_.translate(next);
      }) {
  for (const std::string& function : probes_.missing()) {
    out_.emit(
        Unchecked{fmt::format("this kernel has no {} to probe; it may have been inlined", function), true});
  }
  // After the probes, so that nothing falls between the two. What both see is matched by its number.
  for (const ListedDevice& device : netlink_.devices()) registry_.adopt(device, list_objects(device, true));
}

void Collector::poll() {
  const auto began = std::chrono::steady_clock::now();
  probes_.drain();
  out_.advance(duration_cast<Time>(began - origin_));
  note_losses(dropped_, probes_.dropped_records(),
              fmt::format("the ring buffer of {} KiB was full; raise --buffer-size", ring_bytes_ >> 10));
  translator_.announce_open_calls();
}

void Collector::count_skipped_calls() {
  note_losses(skipped_, probes_.skipped_calls(),
              "the kernel skipped a probe that was interrupted on the same CPU; run it again");
}

void Collector::note_losses(LossCounter& counter, std::uint64_t count, const std::string& reason) {
  const Time checked = out_.now();
  if (count > counter.count) {
    // The loss may be later than the last record that was read.
    out_.advance(duration_cast<Time>(std::chrono::steady_clock::now() - origin_));
    out_.emit(Lost{count - counter.count, counter.checked, reason});
    translator_.forget_open_calls();
  }
  counter = {count, checked};
}

void Collector::sample_workers() {
  WorkersSampled sampled;
  for (const Task& task : busy_workers()) {
    sampled.workers.push_back({task.thread, out_.name(task.name), out_.stack(symbols_.resolve(task.stack))});
  }
  poll();
  out_.emit(std::move(sampled));
}

Inventory Collector::list_objects(const ListedDevice& device, bool at_start) {
  const auto check = [&] { return probes_.dangling_kinds([&] { netlink_.touch(device.index); }); };
  std::uint32_t dangling = check();
  if (dangling != 0) dangling &= check();  // an object that was freed under the check looks the same

  Inventory inventory;
  for (const Resource resource : listed_kinds()) {
    bool is_safe = true;
    for (int kind = 0; kind < KIND_COUNT; ++kind)
      is_safe &= (dangling >> kind & 1) == 0 || resource_of(kind) != resource;
    if (!is_safe) {
      out_.emit(Unchecked{
          fmt::format("RDMA netlink's list of {}s on {}: one was left behind by a module that is gone, and "
                      "listing it would crash the kernel; remove the device to be rid of it",
                      info(resource).short_noun, device.name),
          at_start});
    } else if (auto objects = netlink_.objects(device.index, resource)) {
      inventory.emplace_back(resource, std::move(*objects));
    }
  }
  return inventory;
}

void Collector::take_census() {
  std::vector<std::pair<std::uint32_t, Inventory>> inventories;
  for (const ListedDevice& device : netlink_.devices())
    inventories.emplace_back(device.index, list_objects(device, false));
  poll();
  Census census;
  for (const auto& [index, inventory] : inventories) {
    for (const auto& [resource, objects] : inventory) {
      Listing& listing = census.listings.emplace_back(Listing{registry_.device_by_index(index), resource});
      for (const ListedObject& object : objects) listing.numbers.push_back(object.number);
    }
  }
  out_.emit(std::move(census));
}

}  // namespace rdmasan::kernel
