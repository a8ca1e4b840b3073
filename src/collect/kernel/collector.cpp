#include "collect/kernel/collector.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "collect/kernel/requirements.hpp"
#include "collect/kernel/tasks.hpp"

namespace rdmasan::kernel {

using std::chrono::duration_cast;

Collector::Collector(const CollectorOptions& options, std::chrono::steady_clock::time_point origin,
                     Emitter& out)
    : origin_(origin),
      ring_bytes_(options.ring_bytes),
      out_(out),
      symbols_(running_release(), options.debug_folders),
      registry_(out),
      translator_(out, registry_, symbols_, origin.time_since_epoch()),
      probes_(options.ring_bytes, options.all_checks, symbols_,
              [this](const record& next) { on_record(next); }) {
  if (const auto& modules = probes_.modules_without_btf(); !modules.empty())
    say(fmt::format("there is no BTF for {}, so kprobes and debug information stand in", listed(modules)));
  for (const std::string& missing : probes_.missing())
    out_.emit(Unchecked{"this kernel has no " + missing, true});
  if (probes_.has_all_checks() && probes_.counters().last_missed_kprobe_ns == UINT64_MAX)
    out_.emit(Unchecked{"whether the counts of work requests are exact, which needs CONFIG_KALLSYMS_ALL"});
  for (const std::string& name : probes_.unknown_api())
    out_.emit(Unchecked{"what this kernel does with {}, which rdmasan does not know yet", false, name});
  if (!options.all_checks)
    out_.emit(Unchecked{"work requests, rw contexts, memory and references (--checks lifecycle)"});
  if (fs::exists("/proc/modules") && !fs::exists("/sys/module/ib_core/initstate"))
    out_.emit(Unchecked{"the memory, registrations and references of modules, because ib_core is built in"});
  lost_frees_.sample(0, probes_.unrescued_frees());
  // The first search for debug information is slow, and a crash may later leave no time for it.
  for (const char* module : {"ib_core", "rdma_cm"}) symbols_.resolve({{.module = module}});
  // Netlink is asked after the probes are attached, so that no object is missed by both. An object that both
  // see is matched by its number.
  for (const ListedDevice& device : netlink_.devices()) registry_.adopt(device, list_objects(device, true));
  try {
    announce_older_calls();
  } catch (const Failure& failure) {
    out_.emit(Unchecked{fmt::format("the teardowns that were blocked already: {}", failure.what()), true});
  }
}

void Collector::announce_older_calls() {
  std::vector<BlockedTask> tasks = blocked_tasks();
  if (tasks.empty()) return;
  const KernelMemory memory(symbols_);
  const std::vector<SurveyedDevice> devices = read_restrack(memory);
  for (const SurveyedDevice& surveyed : devices) {
    // Netlink hides a device that is being removed.
    if (registry_.device_by_index(surveyed.device.index) == DeviceId::none)
      registry_.adopt(surveyed.device, surveyed.objects);
  }
  poll();
  const std::vector<ThreadId> seen_by_probes = translator_.threads_blocked_since(out_.now());
  std::erase_if(
      tasks, [&](const BlockedTask& one) { return std::ranges::count(seen_by_probes, one.task.thread) > 0; });
  older_calls_.announce(tasks, devices, &memory);
}

void Collector::on_record(const record& next) {
  out_.advance(duration_cast<Time>(std::chrono::nanoseconds(next.time) - origin_.time_since_epoch()));
  if (next.type == RECORD_QUEUE_FAILED) failed_queues_[next.subject.address] = 0;
  if (next.type == RECORD_QUEUE) {
    failed_queues_.erase(next.subject.address);
    // The record's own value lacks the skips that only the kernel has counted.
    const auto& destroyed = whole<queue_record>(next);
    return translator_.emit_final_counts(
        destroyed,
        missed_polls(destroyed.queue, std::max<std::uint64_t>(next.value, probes_.last_counted_skip_ns())));
  }
  if (next.type == RECORD_MODULE_FREED) correct_references();
  is_in_danger_ |=
      next.type == RECORD_MODULE_FREED || next.type == RECORD_DEVICE_FREED ||
      (next.type == RECORD_ENTERED && (next.scope == SCOPE_UNLOAD || next.scope == SCOPE_REMOVE_DEVICE));
  translator_.translate(next);
  if (!probes_.has_all_checks()) return;
  if (next.type == RECORD_MODULE_FREED) probes_.forget_driver(whole<module_record>(next).name);
  if (next.type != RECORD_DEVICE) return;
  const auto& device = whole<device_record>(next);
  if (const std::string refused = probes_.attach_to_driver(device); !refused.empty()) {
    out_.emit(
        Unchecked{"the work requests on {}, whose driver refuses probes; use --checks lifecycle", true,
                  fmt::format("{} ({})", device.name[0] != '\0' ? device.name : device.driver, refused)});
  }
}

void Collector::poll() {
  const auto began = std::chrono::steady_clock::now();
  probes_.drain();
  out_.advance(duration_cast<Time>(began - origin_));
  note_losses(dropped_, probes_.counters().dropped_records,
              fmt::format("the ring buffer of {} KiB was full; raise --buffer-size", ring_bytes_ >> 10));
  translator_.announce_open_calls();
}

void Collector::read_counters(Stage stage) {
  older_calls_.notice_returns();
  const std::uint64_t lost = probes_.lost_calls();
  note_losses(
      skipped_, lost,
      fmt::format(
          "the kernel skipped a probe that was interrupted on the same CPU, among those on {}; run it again",
          lost > skipped_.count ? listed(probes_.skipped_functions()) : ""));
  if (!probes_.has_all_checks()) return;
  note_losses(overflowed_, probes_.counters().full_maps,
              "there were too many QPs or rw contexts to follow; use --checks lifecycle");
  snapshot_queues(stage == Stage::final);
  snapshot_memory(stage);
  correct_references();
}

void Collector::correct_references() {
  translator_.references().correct(
      [&](std::uint64_t object, std::uint64_t device) { return probes_.reference_count(object, device); });
}

// A kprobe that was missed somewhere says nothing about a CQ that the core polls, whose own misses are known.
MissedPolls Collector::missed_polls(const queue& counted, std::uint64_t last_missed_kprobe_ns) const {
  const auto on = [&](std::uint64_t cq, queue_flag self_polled) {
    return (counted.flags & self_polled) != 0 ? last_missed_kprobe_ns : probes_.last_missed_poll_ns(cq);
  };
  return {on(counted.send_cq, QUEUE_SENDS_SELF_POLLED), on(counted.receive_cq, QUEUE_SELF_POLLED)};
}

void Collector::snapshot_queues(bool all) {
  std::vector<std::pair<std::uint64_t, queue>> queues;
  // A lost record may have been the one that told of a failure.
  if (std::exchange(dropped_at_snapshot_, dropped_.count) != dropped_.count || all) {
    queues = probes_.queues();
  } else {
    for (const auto& [address, sum] : failed_queues_) {
      if (const auto counted = probes_.queue_at(address)) queues.emplace_back(address, *counted);
    }
  }
  const std::uint64_t last_missed_kprobe_ns =
      std::max<std::uint64_t>(+probes_.counters().last_missed_kprobe_ns, probes_.last_counted_skip_ns());
  std::unordered_map<std::uint64_t, std::uint64_t> failed;
  for (const auto& [address, counted] : queues) {
    const ObjectId qp = registry_.at(address);
    // A QP that was created since the last poll may have an address that the registry still gives to another.
    const bool is_known =
        std::chrono::nanoseconds(counted.created_ns) - origin_.time_since_epoch() < out_.now();
    if (counted.failed_ns == 0 && !all) continue;
    failed[address] = 0;
    if (qp == ObjectId::none || !is_known) continue;
    const std::uint64_t sum = counted.sends.posted + counted.sends.completed + counted.sends.flushed +
                              counted.receives.posted + counted.receives.completed +
                              counted.receives.flushed + counted.flags + 1;
    // Unchanged counts are not emitted again, so that a later missed kprobe does not make them inexact.
    if (failed_queues_[address] != sum)
      translator_.emit_counts(qp, counted, missed_polls(counted, last_missed_kprobe_ns));
    failed[address] = sum;
  }
  failed_queues_ = std::move(failed);
}

void Collector::snapshot_memory(Stage stage) {
  const auto origin = origin_.time_since_epoch();
  lost_frees_.sample(std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(),
                     probes_.unrescued_frees());
  DriverMemory& of_drivers = translator_.driver_memory();
  ModuleMemory& of_modules = translator_.module_memory();
  if (stage == Stage::running) {
    // A reading is slow, and no block counts as leaked before its grace is over.
    const bool is_due = out_.now() >= blocks_read_ + deferred_free_grace;
    if (!is_due || (!of_drivers.has_dead_objects() && !of_modules.has_suspects())) return;
  }
  blocks_read_ = out_.now();
  BlockReading reading{probes_.blocks(), out_.now(), origin,
                       [&](std::uint64_t key) { return translator_.stack(key); }, lost_frees_};
  // What the rest of the kernel allocates inside a create call, such as a slab's own arrays, is no object's.
  std::erase_if(reading.blocks, [&](const auto& entry) {
    return entry.second.creation != 0 && !translator_.is_drivers_allocation(entry.second.stack);
  });
  const auto emit_unless_still_empty = [&](auto snapshot, bool& had_sites) {
    if (std::exchange(had_sites, !snapshot.sites.empty()) || had_sites) out_.emit(std::move(snapshot));
  };
  emit_unless_still_empty(of_drivers.survivors(reading), had_survivors_);
  const auto read = [&](std::uint64_t address, std::uint64_t bytes) {
    return probes_.read_memory(address, bytes);
  };
  emit_unless_still_empty(of_modules.snapshot(reading, stage, read), had_module_memory_);
  if (probes_.counters().untracked_blocks > 0)
    out_.emit(Unchecked{"some of the modules' memory, because there was too much to follow", true});
  if (stage == Stage::final && (of_drivers.is_in_doubt() || of_modules.is_in_doubt()))
    out_.emit(
        Unchecked{"whether some memory was freed, because the kernel skipped a probe; run it again", true});
}

bool Collector::has_blocked_threads(Time blocked_for) const {
  return !translator_.threads_blocked_since(out_.now() - blocked_for).empty();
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

void Collector::sample_tasks(Time blocked_for) {
  std::vector<Task> tasks = busy_workers();
  for (const ThreadId thread : translator_.threads_blocked_since(out_.now() - blocked_for))
    tasks.push_back(sample_task(thread));
  WorkersSampled sampled;
  for (const Task& task : tasks)
    sampled.workers.push_back({task.thread, out_.name(task.name), out_.stack(symbols_.resolve(task.stack))});
  poll();
  out_.emit(std::move(sampled));
}

DeviceSnapshot Collector::list_objects(const ListedDevice& device, bool at_start) {
  const auto check = [&] { return probes_.dangling_kinds([&] { netlink_.look_up(device.index); }); };
  std::uint64_t dangling = check();
  if (dangling != 0) dangling &= check();  // an object that is freed during a check looks dangling too

  DeviceSnapshot device_snapshot;
  for (const Resource resource : listed_kinds()) {
    if ((dangling >> static_cast<int>(resource) & 1) != 0) {
      // Removing the device is no remedy, because that would call the missing module's handlers.
      out_.emit(
          Unchecked{"RDMA netlink's list of {}: a module that is gone left one behind, so `rdma resource` "
                    "or removing the device could crash the kernel; only a reboot is safe",
                    at_start, fmt::format("{}s on {}", info(resource).short_noun, device.name)});
      continue;
    }
    try {
      if (auto objects = netlink_.objects(device.index, resource))
        device_snapshot.emplace_back(resource, std::move(*objects));
    } catch (const Failure& failure) {
      out_.emit(Unchecked{fmt::format("{{}}: {}; {}", failure.what(), failure.remedy()), true,
                          fmt::format("{}s", info(resource).short_noun)});
    }
  }
  return device_snapshot;
}

Collector::Snapshot Collector::take_snapshot() {
  Snapshot by_index;
  for (const ListedDevice& device : netlink_.devices()) by_index[device.index] = list_objects(device, false);
  poll();
  NetlinkSnapshot snapshot;
  for (const auto& [index, device_snapshot] : by_index) {
    for (const auto& [resource, objects] : device_snapshot) {
      KindSnapshot& listing =
          snapshot.kinds.emplace_back(KindSnapshot{registry_.device_by_index(index), resource});
      for (const ListedObject& object : objects) listing.numbers.push_back(object.number);
    }
  }
  out_.emit(std::move(snapshot));
  return by_index;
}

void Collector::heal(const Snapshot& snapshot, const std::vector<ObjectId>& vanished,
                     const std::vector<KindSnapshot>& unseen) {
  std::set<std::tuple<DeviceId, Resource, std::uint32_t>> wanted;
  for (const KindSnapshot& listing : unseen) {
    for (const std::uint32_t number : listing.numbers)
      wanted.emplace(listing.device, listing.resource, number);
  }
  for (const ObjectId object : vanished) translator_.driver_memory().forget(object);
  registry_.release_vanished(vanished);
  for (const auto& [index, whole] : snapshot) {
    const DeviceId device = registry_.device_by_index(index);
    DeviceSnapshot device_snapshot = whole;
    for (auto& kind : device_snapshot) {
      std::erase_if(kind.second, [&](const ListedObject& object) {
        return !wanted.contains({device, kind.first, object.number});
      });
    }
    registry_.adopt_objects(device, device_snapshot);
  }
}

}  // namespace rdmasan::kernel
