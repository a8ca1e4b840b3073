#include "rules/blocked_calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "rules/evidence.hpp"

namespace rdmasan {

void BlockedCalls::add(std::map<Site, Blocked>& sites, const CallEntered& call, Time end, bool returned,
                       const Ledger& ledger) const {
  if (end - call.since < ledger.session().start.hang_after || !covers(call, ledger)) return;
  Blocked blocked{.call = call, .duration = end - call.since, .returned = returned};
  if (const Object* object = ledger.find(call.object)) blocked.object = *object;
  const auto [entry, is_new] = sites.try_emplace(
      {call.call, call.stack, blocked.object ? blocked.object->stack : StackId::none}, blocked);
  if (is_new) return;
  blocked.count = ++entry->second.count;
  if (blocked.duration > entry->second.duration) entry->second = blocked;
}

void BlockedCalls::observe(const Event& event, const Ledger& ledger) {
  const ThreadId thread = std::get<CallReturned>(event.what).thread;
  const auto open = ledger.open_calls().find(thread);
  if (open == ledger.open_calls().end()) return;
  // An outer call that only waited for an inner one is the same story.
  const CallEntered& call = open->second.back();
  if (!explained_.contains(thread)) add(returned_, call, event.time, true, ledger);
  if (event.time - call.since >= ledger.session().start.hang_after) explained_.insert(thread);
  if (open->second.size() == 1) explained_.erase(thread);
}

void BlockedCalls::conclude(const Ledger& ledger, std::vector<Finding>& findings) const {
  std::vector<const CallEntered*> innermost;
  innermost.reserve(ledger.open_calls().size());
  for (const auto& [thread, calls] : ledger.open_calls()) innermost.push_back(&calls.back());
  std::sort(innermost.begin(), innermost.end(),
            [](auto* a, auto* b) { return std::tie(a->since, a->thread) < std::tie(b->since, b->thread); });
  // A removal or an unload waits for every call on its objects, so one that is stuck has the blame.
  const auto is_about_object = [](const CallEntered* call) {
    return call->call != Call::remove_device && call->call != Call::unload_module;
  };
  const auto is_stuck = [&](const CallEntered* call) {
    return is_about_object(call) && ledger.now() - call->since >= ledger.session().start.hang_after / 2;
  };
  if (std::any_of(innermost.begin(), innermost.end(), is_stuck))
    std::erase_if(innermost, std::not_fn(is_about_object));
  std::map<Site, Blocked> open;
  for (const CallEntered* call : innermost) {
    const Process* process = ledger.process(call->process);
    add(open, *call, process != nullptr && process->end ? process->ended : ledger.now(), false, ledger);
  }
  for (const auto& [site, blocked] : open) findings.push_back(describe(blocked, ledger));
  for (const auto& [site, blocked] : returned_) {
    if (!open.contains(site)) findings.push_back(describe(blocked, ledger));
  }
}

Finding BlockedCalls::begin_finding(std::string_view rule, const Blocked& blocked, const Ledger& ledger) {
  const bool in_kernel = ledger.session().start.space == Space::kernel;
  const Severity severity = !blocked.returned ? Severity::error
                            : in_kernel       ? Severity::warning
                                              : Severity::note;
  Finding finding = blocked.object ? finding_about(rule, severity, {&*blocked.object}, ledger)
                                   : Finding{.rule = std::string(rule), .severity = severity};
  finding.count = blocked.count;
  finding.moment = blocked.call.since;
  finding.is_urgent = !blocked.returned;
  finding.figures.emplace_back("blocked_seconds", seconds(blocked.duration));
  finding.explanation.push_back(
      blocked.returned ? fmt::format("the call returned after all, in {}", duration_text(blocked.duration))
                       : fmt::format("the call has not returned for {}", duration_text(blocked.duration)));
  add_stack(finding, "detected", "blocked in", blocked.call.stack, ledger);
  return finding;
}

}  // namespace rdmasan
