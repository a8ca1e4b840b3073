#include "analysis/engine/coverage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/support/fate.hpp"
#include "analysis/support/module_blocks.hpp"
#include "base/text.hpp"
#include "model/kernel_names.hpp"
#include "model/process_label.hpp"

namespace rdmasan {
namespace {

// Says how the process ended if that keeps its objects from being judged. Otherwise the text is empty.
std::string unjudged_end(const Process& process, const Session& session) {
  if (!process.end) {
    return session.end == SessionEnd::finished && session.start.attached_to == 0
               ? "was still running; wait for it in the command, or give a longer --settle"
               : "";
  }
  const ProcessEnded& end = *process.end;
  if (end.how == ProcessEnd::killed) {
    return (end.signal != 0 ? "was killed by " + signal_text(end.signal)
                            : "was killed, or left without calling exit") +
           ", so what it held is not judged";
  }
  // A command that succeeds has expected its processes to fail, as a test suite may.
  const CommandEnded command = session.command_end.value_or(CommandEnded{});
  const bool gave_up =
      end.code != 0 && (command.code != 0 || command.signal != 0 || session.start.attached_to != 0);
  return gave_up ? fmt::format("exited with {}, so what it held is not judged", end.code) : "";
}

// Adds one reason for all the processes of a program that ended in the same way.
void add_process_ends(const Ledger& ledger, std::vector<std::string>& reasons) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> pids;
  bool any_killed = false;
  for (const auto& [id, process] : ledger.processes()) {
    const std::string end = unjudged_end(process, ledger.session());
    if (end.empty()) continue;
    any_killed |= process.end && process.end->how == ProcessEnd::killed;
    const std::string& label = ledger.names().text(process.label);
    const auto pid = pid_in(label);
    pids[{std::string(program_in(label)), end}].push_back(pid ? std::to_string(*pid) : "unknown");
  }
  for (const auto& [key, list] : pids) {
    reasons.push_back(fmt::format("{}{} (pid{} {}) {}", list.size() > 1 ? "each " : "", key.first,
                                  list.size() > 1 ? "s" : "", listed(list), key.second));
  }
  const int signal = ledger.session().command_end.value_or(CommandEnded{}).signal;
  if (signal != 0 && !any_killed) reasons.push_back("the command was killed by " + signal_text(signal));
}

// Says why the session did not run to its end. If it did, the text is empty.
std::string unfinished_session(const Ledger& ledger) {
  const Session& session = ledger.session();
  if (!session.end)
    return "the session has no end: it is still running, or rdmasan or the machine was stopped";
  if (*session.end == SessionEnd::interrupted)
    return "the session was interrupted before pending releases had settled";
  if (*session.end != SessionEnd::timed_out) return "";
  const bool is_stuck = std::ranges::any_of(ledger.open_calls(), [&](const auto& entry) {
    return ledger.now() - entry.second.back().since >= session.start.hang_after;
  });
  if (is_stuck) return "the session reached its --timeout with a teardown still blocked";
  if (session.start.attached_to != 0)
    return "the session reached its --timeout while the process was still running";
  return session.command_end || session.start.argv.empty()
             ? "the session reached its --timeout before pending releases had settled"
             : unexplained_timeout;
}

}  // namespace

void Coverage::observe(const Event& event, const Ledger& ledger) {
  if (const auto* snapshot = std::get_if<NetlinkSnapshot>(&event.what)) compare(*snapshot, ledger);
  if (const auto* bypass = std::get_if<Bypassed>(&event.what)) bypass_ = *bypass;
  if (const auto* lost = std::get_if<Lost>(&event.what)) losses_[lost->reason] += lost->count;
  if (const auto* created = std::get_if<Created>(&event.what)) {
    const bool is_new = (created->traits & trait::preexisting) == 0 && is_made_by_verb(created->resource);
    ((created->traits & trait::of_process) != 0 ? saw_process_objects_ : saw_judged_objects_) |= is_new;
  }
  if (const auto* released = std::get_if<Released>(&event.what)) on_release(released->object, ledger);
  if (const auto* unchecked = std::get_if<Unchecked>(&event.what)) {
    Gap& gap = unchecked_[unchecked->what];
    gap.spoils_verdict |= unchecked->spoils_verdict;
    if (!unchecked->subject.empty()) gap.subjects.insert(unchecked->subject);
  }
}

void Coverage::on_release(ObjectId id, const Ledger& ledger) {
  if (ledger.session().start.space != Space::kernel) return;
  const Object* object = ledger.find(id);
  if (object == nullptr || !is_made_by_verb(object->resource)) return;
  (object->domain() == Domain::uverbs ? saw_process_objects_ : saw_judged_objects_) = true;
  const QueueCounted* counts = ledger.queue(id);
  if (counts != nullptr && !counts->sends_exact && counts->outstanding_sends() > 0 &&
      !is_core_module(ledger.owner_name(*object)))
    unchecked_
        ["whether {} polled all signaled sends before destroying a QP, because the kernel skipped a kprobe"]
            .subjects.insert(ledger.owner_name(*object));
}

std::string Coverage::text_of(const std::string& what, const Gap& gap) {
  const std::size_t place = what.find("{}");
  if (place == std::string::npos) return what;
  return std::string(what).replace(place, 2, listed({gap.subjects.begin(), gap.subjects.end()}));
}

void Coverage::compare(const NetlinkSnapshot& snapshot, const Ledger& ledger) {
  std::set<std::pair<DeviceId, Resource>> listed_kinds;
  const std::set<ObjectId> in_teardown = ledger.objects_in_teardown();
  std::set<Difference> found;
  vanished_.clear();
  for (const KindSnapshot& listing : snapshot.kinds) {
    listed_kinds.emplace(listing.device, listing.resource);
    for (const std::uint32_t number : listing.numbers)
      found.insert({listing.device, listing.resource, false, number});
  }
  for (const auto& [id, object] : ledger.objects()) {
    // Whether netlink lists a driver's own QPs depends on the kernel.
    if (!object.has(trait::listed) && object.resource == Resource::qp)
      found.erase({object.device, Resource::qp, false, object.number});
    if (!object.has(trait::listed) || !listed_kinds.contains({object.device, object.resource})) continue;
    const bool agreed = found.erase({object.device, object.resource, false, object.number}) > 0;
    // The kernel unlists an object before the driver can block on it, or refuse to destroy it.
    if (agreed || ledger.refusals().contains(id) || in_teardown.contains(id)) continue;
    found.insert({object.device, object.resource, true, object.number});
    if (ledger.may_have_lost_release(object)) vanished_.push_back(id);
  }
  unseen_ = snapshot.kinds;
  for (KindSnapshot& listing : unseen_) {
    std::erase_if(listing.numbers, [&](std::uint32_t number) {
      return !found.contains({listing.device, listing.resource, false, number});
    });
  }
  std::erase_if(unseen_, [](const KindSnapshot& listing) {
    return listing.numbers.empty() || listing.device == DeviceId::none;
  });
  if (differences_.empty()) {
    rounds_ = 0;
  } else {
    std::erase_if(found, [&](const Difference& difference) { return !differences_.contains(difference); });
  }
  differences_ = std::move(found);
  ++rounds_;
}

std::vector<std::string> Coverage::blind_spots(const Ledger& ledger) const {
  std::vector<std::string> reasons;
  for (const auto& [reason, count] : losses_)
    reasons.push_back(fmt::format("lost {}: {}", counted(count, "event"), reason));
  for (const auto& [what, gap] : unchecked_) {
    if (gap.spoils_verdict) reasons.push_back("unchecked: " + text_of(what, gap));
  }
  if (bypass_) reasons.emplace_back("some RDMA calls were not observed");

  std::map<std::tuple<DeviceId, Resource, bool>, std::uint64_t> counts;
  if (rounds_ >= snapshot_rounds) {
    for (const Difference& d : differences_) ++counts[{d.device, d.resource, d.only_in_ledger}];
  }
  for (const auto& [key, count] : counts) {
    const auto [device, resource, only_in_ledger] = key;
    reasons.push_back(fmt::format("{} {} on {} that {}",
                                  only_in_ledger ? "rdmasan counts" : "RDMA netlink lists",
                                  counted(count, info(resource).short_noun), ledger.device_name(device),
                                  only_in_ledger ? "RDMA netlink does not list" : "rdmasan never saw"));
  }
  return reasons;
}

void Coverage::conclude(const Ledger& ledger, Report& report) const {
  std::vector<std::string>& reasons = report.incomplete_reasons = blind_spots(ledger);
  const bool saw_all = reasons.empty();
  for (const auto& [what, gap] : unchecked_) report.observed.unchecked.push_back(text_of(what, gap));

  if (ledger.session().settled && !ledger.session().start.argv.empty() && driver_may_still_free(ledger)) {
    reasons.emplace_back("a driver's memory had only just outlived its object; give a longer --settle");
  }
  if (ledger.session().settled && !ledger.session().start.argv.empty() && module_may_still_free(ledger))
    reasons.emplace_back(
        "some memory had only just outlived its module or connection; give a longer --settle");
  add_process_ends(ledger, reasons);
  if (std::string reason = unfinished_session(ledger); !reason.empty()) reasons.push_back(std::move(reason));

  if (bypass_) {
    report.bypassed = true;
    report.not_observed = fmt::format(
        "the kernel holds {} for {}, and rdmasan saw {}: it is linked statically, has cleared LD_PRELOAD, or "
        "goes round libibverbs; link it with the shared libibverbs",
        counted(bypass_->in_kernel, info(bypass_->resource).short_noun),
        ledger.names().text_from_event(bypass_->process), bypass_->seen);
  } else if (!ledger.open_calls().empty()) {
    return;  // a teardown that is under way is RDMA activity
  } else if (report.observed.created + report.observed.destroyed == 0) {
    report.not_observed = !saw_all ? "no RDMA resource was created or released in what rdmasan could see"
                          : ledger.session().start.attached_to != 0
                              ? "the process created and released no RDMA resource while it was watched"
                          : ledger.session().start.space == Space::kernel
                              ? "no RDMA resource was created or released; check that the workload uses RDMA"
                              : "the program made no RDMA resource through libibverbs or librdmacm; check "
                                "that it did not fall back to TCP";
  } else if (saw_process_objects_ && !saw_judged_objects_) {
    report.not_observed =
        "only processes used RDMA, and `watch` does not judge what they leave; use `rdmasan run`, or --pid";
  }
}

}  // namespace rdmasan
