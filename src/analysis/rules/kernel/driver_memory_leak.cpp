#include <fmt/core.h>

#include <set>
#include <unordered_map>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

class DriverMemoryLeak : public Rule {
 public:
  std::uint64_t interests() const override { return events<Released>(); }

  void observe(const Event& event, const Ledger& ledger) override {
    const Object* object = ledger.find(std::get<Released>(event.what).object);
    if (object != nullptr) ++destroyed_[object->stack];
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    const MemorySnapshot& snapshot = ledger.driver_memory();
    std::map<std::pair<StackId, StackId>, std::vector<const SurvivingMemory*>> sites;
    for (const SurvivingMemory& memory : snapshot.sites) {
      if (snapshot.taken - memory.last_release < deferred_free_grace) continue;
      if (allocating_driver(ledger.stack(memory.stack)) != nullptr)
        sites[{memory.stack, memory.created}].push_back(&memory);
    }
    for (const auto& [stacks, on_devices] : sites) findings.push_back(describe(on_devices, snapshot, ledger));
  }

 private:
  Finding describe(const std::vector<const SurvivingMemory*>& on_devices, const MemorySnapshot& snapshot,
                   const Ledger& ledger) const {
    const SurvivingMemory& first = *on_devices.front();
    Finding finding{.resource = first.resource,
                    .count = 0,
                    .bytes = 0,
                    .owner = allocating_driver(ledger.stack(first.stack))->module};
    std::set<std::string> devices;
    std::uint64_t objects = 0, vectors = 0;
    bool outlived_device = false;
    for (const SurvivingMemory* memory : on_devices) {
      finding.count += memory->blocks;
      *finding.bytes += memory->bytes;
      const auto index = static_cast<std::size_t>(memory - snapshot.sites.data());
      objects += index < snapshot.objects.size() ? snapshot.objects[index] : memory->blocks;
      const Device& device = ledger.device(memory->device);
      devices.insert(ledger.device_name(memory->device));
      vectors += device.completion_vectors;
      // A module below the device's driver, such as an adapter's Ethernet half, rightly outlives the device.
      outlived_device |= device.freed && ledger.names().text(device.driver) == finding.owner;
    }
    finding.moment = first.last_release;
    finding.devices.assign(devices.begin(), devices.end());

    // A driver may fill a cache inside some create calls. A leak leaves memory after most destroys.
    const auto entry = destroyed_.find(first.created);
    const std::uint64_t destroyed = entry == destroyed_.end() ? 0 : entry->second;
    const bool goes_with_destroys = objects * 2 > destroyed;
    // Drivers set up each completion vector when its first CQ is created, and keep it as long as the device.
    const bool fits_vectors = objects <= vectors && !outlived_device;
    const bool is_like_cache = !goes_with_destroys || (fits_vectors && first.resource == Resource::cq);
    const bool is_sure = objects > 1 && !fits_vectors;
    finding.severity = is_like_cache           ? Severity::note
                       : is_sure               ? Severity::error
                       : snapshot.missed_frees ? Severity::note
                                               : Severity::warning;
    const ResourceInfo& kind = info(first.resource);
    finding.message = fmt::format("{} never freed {} that it allocated for {}s on {}", finding.owner,
                                  size_text(*finding.bytes), kind.noun, join(finding.devices, ", "));
    finding.explanation.push_back(fmt::format(
        "{} outlived the {} destroyed from that site, by {} or more", counted(finding.count, "block"),
        counted(destroyed, kind.short_noun), duration_text(snapshot.taken - first.last_release)));
    finding.details.emplace_back("objects_destroyed", integer(destroyed));
    add_stack(finding, "allocated", "allocated in", first.stack, ledger);
    add_stack(finding, "created", fmt::format("for {} created in", one(first.resource)), first.created,
              ledger);
    finding.stacks.back().owner = ledger.names().text(ledger.names().verbs_caller(first.created));
    finding.hint =
        is_like_cache && goes_with_destroys
            ? fmt::format(
                  "it may be a cache for each completion vector; to be sure, create more than {} such CQs",
                  vectors)
        : finding.severity == Severity::note
            ? "it may be a cache of the driver's, since most destroys leave nothing"
            : fmt::format("the driver's destroy of {} does not free this allocation{}", one(first.resource),
                          finding.severity == Severity::warning
                              ? ", which may be a cache; repeat the work to be sure"
                              : "");
    return finding;
  }

  std::unordered_map<StackId, std::uint64_t> destroyed_;  // by creation stack
};

}  // namespace

const RuleEntry driver_memory_leak_rule{
    .id = "driver-memory-leak",
    .levels = "error, warning, note",
    .summary = "A driver's memory outlived its object",
    .fires =
        "Memory that a driver took from kmalloc or vmalloc inside a create call is still allocated five "
        "seconds after that object's destroy. "
        "It is an error if that holds for most of the site's objects, and if either they outnumber the "
        "device's completion vectors or the device is gone. "
        "With fewer objects it is a warning, but a note for CQs, since drivers keep memory for each vector. "
        "It is also a note if few destroys leave anything.",
    .spares =
        "kfree_rcu and other deferred frees, the kernel's own allocations, and the objects of user "
        "processes.",
    .in_kernel = make_rule<DriverMemoryLeak>,
};

}  // namespace rdmasan
