#include "rules/coverage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/rdma_core.hpp"

namespace rdmasan {

void Coverage::observe(const Event& event, const Ledger& ledger) {
  if (const auto* census = std::get_if<Census>(&event.what)) compare(*census, ledger);
  if (const auto* bypass = std::get_if<Bypassed>(&event.what)) bypass_ = *bypass;
  if (const auto* lost = std::get_if<Lost>(&event.what)) losses_[lost->reason] += lost->count;
  if (const auto* gap = std::get_if<Unchecked>(&event.what)) unchecked_[gap->what] |= gap->spoils_verdict;
}

void Coverage::compare(const Census& census, const Ledger& ledger) {
  std::set<std::pair<DeviceId, Resource>> listed_kinds;
  std::set<ObjectId> in_teardown;
  for (const auto& [thread, calls] : ledger.open_calls()) {
    for (const CallEntered& call : calls) in_teardown.insert(call.object);
  }
  std::set<Difference> found;
  for (const Listing& listing : census.listings) {
    listed_kinds.emplace(listing.device, listing.resource);
    for (const std::uint32_t number : listing.numbers)
      found.insert({listing.device, listing.resource, false, number});
  }
  for (const auto& [id, object] : ledger.objects()) {
    if (!object.has(trait::listed) || !listed_kinds.contains({object.device, object.resource})) continue;
    const bool agreed = found.erase({object.device, object.resource, false, object.number}) > 0;
    // The kernel unlists an object before the driver can block on it, or refuse to destroy it.
    if (!agreed && !ledger.refusals().contains(id) && !in_teardown.contains(id))
      found.insert({object.device, object.resource, true, object.number});
  }
  if (differences_.empty()) {
    rounds_ = 0;
  } else {
    std::erase_if(found, [&](const Difference& difference) { return !differences_.contains(difference); });
  }
  differences_ = std::move(found);
  ++rounds_;
}

void Coverage::conclude(const Ledger& ledger, Report& report) const {
  std::vector<std::string>& reasons = report.incomplete_reasons;
  for (const auto& [reason, count] : losses_)
    reasons.push_back(fmt::format("lost {}: {}", counted(count, "event"), reason));
  for (const auto& [what, spoils_verdict] : unchecked_) {
    report.observed.unchecked.push_back(what);
    if (spoils_verdict) reasons.push_back("unchecked: " + what);
  }

  std::map<std::tuple<DeviceId, Resource, bool>, std::uint64_t> counts;
  if (rounds_ >= census_rounds) {
    for (const Difference& d : differences_) ++counts[{d.device, d.resource, d.only_in_ledger}];
  }
  for (const auto& [key, count] : counts) {
    const auto [device, resource, only_in_ledger] = key;
    reasons.push_back(fmt::format(
        "{} {} on {} that {}", only_in_ledger ? "rdmasan counts" : "RDMA netlink lists",
        counted(count, info(resource).short_noun), ledger.names().text(ledger.device(device).name),
        only_in_ledger ? "RDMA netlink does not list" : "rdmasan never saw"));
  }

  const auto is_undecided = [&](const SurvivingMemory& memory) {
    return ledger.driver_memory().taken - memory.last_release < deferred_free_grace &&
           allocating_driver(ledger.names().stack(memory.stack)) != nullptr;
  };
  if (ledger.session().settled && !ledger.session().start.argv.empty() &&
      std::any_of(ledger.driver_memory().sites.begin(), ledger.driver_memory().sites.end(), is_undecided)) {
    reasons.emplace_back("a driver's memory had only just outlived its object; give a longer --settle");
  }
  for (const auto& [id, process] : ledger.processes()) {
    const std::string& label = ledger.names().text(process.label);
    if (!process.end && ledger.session().end == SessionEnd::finished) {
      reasons.push_back(label + " was still running; wait for it in the command, or give a longer --settle");
    } else if (process.end && process.end->how == ProcessEnd::killed) {
      reasons.push_back(
          fmt::format("{} was killed{}, so what it held is not judged", label,
                      process.end->signal != 0 ? fmt::format(" by signal {}", process.end->signal) : ""));
    }
  }

  const Session& session = ledger.session();
  if (!session.end) {
    reasons.emplace_back(
        "the session has no end: it is still running, or rdmasan or the machine was stopped");
  } else if (*session.end == SessionEnd::timed_out) {
    reasons.emplace_back("the session timed out; a longer --timeout lets it finish");
  } else if (*session.end == SessionEnd::interrupted) {
    reasons.emplace_back("the session was interrupted before pending releases had settled");
  }
  if (bypass_) {
    report.bypassed = true;
    report.not_observed = fmt::format(
        "the kernel holds {} for {}, and rdmasan saw {}: it is linked statically, has cleared LD_PRELOAD, or "
        "goes round libibverbs; link it with the shared libibverbs",
        counted(bypass_->in_kernel, info(bypass_->resource).short_noun),
        ledger.names().text(ledger.names().own(bypass_->process)), bypass_->seen);
    reasons.emplace_back("some RDMA calls were not observed");
  } else if (report.observed.created + report.observed.destroyed == 0) {
    report.not_observed = session.start.space == Space::kernel
                              ? "no RDMA resource was created or released; check that the workload uses RDMA"
                              : "the program made no RDMA resource through libibverbs or librdmacm; check "
                                "that it did not fall back to TCP, and is not linked statically";
  }
}

}  // namespace rdmasan
