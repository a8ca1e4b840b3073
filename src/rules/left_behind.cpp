#include "rules/left_behind.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/verbs_libraries.hpp"
#include "rules/evidence.hpp"

namespace rdmasan {
namespace {

// From the gravest.
enum class Reason : std::uint8_t { orphaned, siblings_released, no_teardown, failing_exit, open_context };

struct Survivors {
  std::uint64_t count = 0;  // other than contexts and PDs
  ObjectId newest{};
  bool any_refused = false;
};

class LeftBehind {
 public:
  explicit LeftBehind(const Ledger& ledger) : ledger_(ledger) {
    std::set<ObjectId> in_teardown;
    for (const auto& [thread, calls] : ledger.open_calls()) {
      for (const CallEntered& call : calls) in_teardown.insert(call.object);
    }
    for (const auto& [id, object] : ledger.objects()) {
      const bool ended =
          ledger.process_end(object.process) != nullptr || ledger.closure(object.context) != nullptr;
      if (ended && !in_teardown.contains(id)) consider(object);
    }
  }

  void describe_all(std::vector<Finding>& findings) const {
    std::map<Reason, std::vector<const Object*>> by_reason;
    for (const Object* object : candidates_) {
      if (const auto reason = reason_for(*object)) by_reason[*reason].push_back(object);
    }
    // One finding for each site, for the gravest of its objects.
    std::set<StackId> sites;
    for (const auto& [reason, objects] : by_reason) {
      for (const Group& group : group_by_site(objects)) {
        if (sites.insert(group.front()->stack).second || group.front()->stack == StackId::none) {
          findings.push_back(describe(group, reason));
        }
      }
    }
  }

 private:
  void consider(const Object& object) {
    if (object.has(trait::borrowed) || ledger_.lost_events_between(object.created, ledger_.now())) return;
    const auto refusal = ledger_.refusals().find(object.id);
    if (refusal != ledger_.refusals().end()) {
      for (const Object& holder : refusal->second.holders)
        survivors_[{holder.process, holder.owner}].any_refused = true;
      // Busy is `destroy-busy`. Any other error, such as EIO after the device was removed, is not the
      // program's.
      // EBADF is what an orphan gets.
      if (refusal->second.error != EBADF) return;
    }
    if (is_verbs_library(ledger_.names().text(object.owner))) return;
    if (object.resource != Resource::cm_id && is_rsocket(object)) return;
    candidates_.push_back(&object);
    if (object.resource == Resource::pd) ++pds_[object.context];
    Survivors& survivors = survivors_[{object.process, object.owner}];
    survivors.newest = std::max(survivors.newest, object.id);
    if (object.resource != Resource::context && object.resource != Resource::pd) ++survivors.count;
  }

  bool is_rsocket(const Object& object) const {
    return made_by_rsockets(ledger_.names().stack(object.stack));
  }

  std::optional<Reason> reason_for(const Object& object) const {
    if (ledger_.closure(object.context) != nullptr) return Reason::orphaned;
    const ProcessEnded& end = *ledger_.process_end(object.process);
    if (end.how != ProcessEnd::exited) return std::nullopt;
    // Libraries such as NCCL keep these for the life of the process.
    if (object.resource == Resource::context ||
        (object.resource == Resource::pd && pds_.at(object.context) == 1))
      return Reason::open_context;
    if (end.code != 0) return Reason::failing_exit;

    // Releasing a few things made last, such as a temporary MR, is not an attempt to release everything.
    const Survivors& survivors = survivors_.at({object.process, object.owner});
    const Teardown& teardown = ledger_.teardown(object);
    const bool attempted =
        teardown.count > 0 && (teardown.oldest < survivors.newest || teardown.count >= survivors.count);
    return attempted || survivors.any_refused ? Reason::siblings_released : Reason::no_teardown;
  }

  Finding describe(const Group& group, Reason reason) const {
    const Severity severity = reason <= Reason::siblings_released ? Severity::error
                              : reason == Reason::no_teardown     ? Severity::warning
                                                                  : Severity::note;
    const Object& object = *group.front();
    Finding finding = finding_about("leak", severity, group, ledger_);
    const std::string_view release = is_rsocket(object) ? "rclose" : info(object.resource).user_release;
    finding.message =
        is_rsocket(object)
            ? fmt::format("{} never closed {}", owner_text(finding), counted(group.size(), "rsocket"))
            : fmt::format("{} never freed {}", owner_text(finding), objects_text(finding));
    const auto prove = [&](std::string proof, std::string_view text) {
      finding.figures.emplace_back("proof", std::move(proof));
      finding.explanation.push_back(
          fmt::format("{} still alive {}", group.size() == 1 ? "it was" : "they were", text));
    };
    finding.hint = fmt::format("that path does not call {} for it", release);
    switch (reason) {
      case Reason::orphaned:
        prove("device-closed", "when the device was closed");
        if (!add_teardown(finding, object, ledger_.closure(object.context)->teardown)) {
          finding.hint = fmt::format("call {} before that", release);
        }
        add_stack(finding, "detected", "the device was closed in", ledger_.closure(object.context)->stack,
                  ledger_);
        break;
      case Reason::siblings_released:
        prove("siblings-released", "at exit, although the program tried to release everything");
        if (!add_teardown(finding, object, ledger_.teardown(object)))
          finding.hint = fmt::format("call {}", release);
        break;
      case Reason::no_teardown:
        prove("alive-at-exit", "at exit, with no teardown attempted");
        finding.hint = fmt::format(
            "call {}; the kernel cleans up at exit, but not in a process that carries on", release);
        break;
      case Reason::failing_exit:
        prove("failing-exit", "when the program exited with an error");
        finding.hint.clear();
        break;
      case Reason::open_context:
        prove("open-context", "at exit, as is usual for a device that stays open");
        finding.hint.clear();
        break;
    }
    return finding;
  }

  // The release of its own kind is the best pointer to the missing one.
  bool add_teardown(Finding& finding, const Object& object, const Teardown& teardown) const {
    if (teardown.count == 0) return false;
    auto nearest = static_cast<std::size_t>(object.resource);
    if (teardown.released[nearest] == 0) {
      const auto weight = [&](std::size_t kind) {
        return teardown.released[kind] == 0 ? -1 : info(static_cast<Resource>(kind)).blame;
      };
      for (std::size_t kind = 0; kind < resource_count; ++kind)
        nearest = weight(kind) > weight(nearest) ? kind : nearest;
    }
    add_stack(finding, "siblings_released",
              fmt::format("its siblings ({}) were released; the last {} in", tally_text(teardown.released),
                          info(static_cast<Resource>(nearest)).short_noun),
              teardown.stacks[nearest], ledger_);
    return true;
  }

  const Ledger& ledger_;
  std::vector<const Object*> candidates_;
  std::map<ObjectId, int> pds_;  // by context
  std::map<std::pair<ProcessId, NameId>, Survivors> survivors_;
};

}  // namespace

void find_left_behind(const Ledger& ledger, std::vector<Finding>& findings) {
  LeftBehind(ledger).describe_all(findings);
}

}  // namespace rdmasan
