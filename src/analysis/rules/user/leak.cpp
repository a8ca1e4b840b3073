// The check of `leak` in a program: what a closed device orphaned, and what was alive at exit. The descriptor
// is in ../common/leak.cpp.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"
#include "model/releases.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {
namespace {

// Why an object is reported, with the most serious reason first. docs/rules.md explains them for users.
enum class Reason : std::uint8_t {
  orphaned,
  siblings_released,  // a teardown passed the object over
  site_history,       // the object's site left more and more behind, while other objects came and went
  no_teardown,
  failing_exit,
  open_context
};

// The objects that one owner, or one site, has left in a process.
struct Survivors {
  std::uint64_t count = 0;
  ObjectId oldest{};
  ObjectId newest{};

  void add(const Object& object, bool is_counted) {
    oldest = oldest == ObjectId::none ? object.id : std::min(oldest, object.id);
    newest = std::max(newest, object.id);
    count += is_counted ? 1 : 0;
  }
};

class LeftBehind {
 public:
  explicit LeftBehind(const Ledger& ledger) : ledger_(ledger) {
    const std::set<ObjectId> in_teardown = ledger.objects_in_teardown();
    for (const auto& [id, object] : ledger.objects()) {
      const bool ended =
          ledger.process_end(object.process) != nullptr || ledger.closed_context(object.context) != nullptr;
      if (ended && !in_teardown.contains(id)) consider(object);
    }
  }

  void describe_all(std::vector<Finding>& findings) const {
    std::map<Reason, std::vector<const Object*>> by_reason;
    for (const Object* object : candidates_) {
      if (const auto reason = reason_for(*object)) by_reason[*reason].push_back(object);
    }
    // The objects of one stack are one finding, with the most serious of their reasons. Another path to the
    // same site may be another bug, so it gets a finding that a suppression of the first does not hide.
    std::set<StackId> reported;
    for (auto& [reason, objects] : by_reason) {
      std::erase_if(objects, [&](const Object* object) { return reported.contains(object->stack); });
      for (const Group& group : group_by_site(objects, ledger_)) findings.push_back(describe(group, reason));
      for (const Object* object : objects) reported.insert(object->stack);
      reported.erase(StackId::none);
    }
  }

 private:
  void consider(const Object& object) {
    if (object.has(trait::borrowed) || ledger_.may_have_lost_release(object)) return;
    const auto refusal = ledger_.refusals().find(object.id);
    if (refusal != ledger_.refusals().end()) {
      for (const Object* holder : holders_.at(object.id)) in_the_way_.insert(holder->id);
      // A destroy gets EBADF if the device was closed first, which is a leak. `destroy-busy` reports EBUSY.
      // Any other error, such as EIO after the device was removed, is not the program's fault.
      if (refusal->second.error != EBADF) return;
    }
    // With no stack, nothing shows whether librdmacm or the program made the object.
    if (object.has(trait::preexisting)) return;
    if (is_verbs_library(ledger_.names().text(object.owner))) return;
    if (object.resource != Resource::cm_id && is_rsocket(object)) return;
    candidates_.push_back(&object);
    if (object.resource == Resource::pd) ++pds_[{object.context, ledger_.names().site(object.stack)}];
    of_owners_[{object.process, object.owner}].add(
        object, object.resource != Resource::context && object.resource != Resource::pd);
    of_sites_[{object.process, ledger_.names().site(object.stack)}].add(object, true);
  }

  bool is_rsocket(const Object& object) const { return made_by_rsockets(ledger_.stack(object.stack)); }

  std::optional<Reason> reason_for(const Object& object) const {
    if (ledger_.closed_context(object.context) != nullptr) return Reason::orphaned;
    const ProcessEnded& end = *ledger_.process_end(object.process);
    if (end.how != ProcessEnd::exited) return std::nullopt;
    if (end.code != 0) return Reason::failing_exit;
    // Libraries such as NCCL keep a context and one PD for the life of the process. A program may load
    // several, and a site that has released PDs does not make such a one.
    if (object.resource == Resource::context ||
        (object.resource == Resource::pd &&
         pds_.at({object.context, ledger_.names().site(object.stack)}) == 1 &&
         ledger_.site_history(object) == nullptr))
      return Reason::open_context;
    const Survivors& of_site = of_sites_.at({object.process, ledger_.names().site(object.stack)});
    if (in_the_way_.contains(object.id) || was_passed_over(object, of_site)) return Reason::siblings_released;
    return keeps_more_and_more(object, of_site) || recurs_between_connections(object, of_site)
               ? Reason::site_history
               : Reason::no_teardown;
  }

  // The site's objects do get released, yet the number left alive was still rising in the second half of its
  // releases. The size of a cache would have levelled off by then.
  bool keeps_more_and_more(const Object& object, const Survivors& of_site) const {
    const SiteHistory* history = ledger_.site_history(object);
    if (history == nullptr || history->rises < 2 || history->last_rise * 2 <= history->released) return false;
    // Where connections come and go, those that are still open at exit account for their share of each site.
    const Process& process = *ledger_.process(object.process);
    const std::uint64_t open = open_connections(object);
    if (process.released_qps == 0) return true;
    const std::uint64_t connections = open + process.released_qps;
    const std::uint64_t share = (of_site.count + history->released + connections - 1) / connections;
    return of_site.count > open * share;
  }

  // Returns whether the owner's last run of releases should have included the object.
  bool was_passed_over(const Object& object, const Survivors& of_site) const {
    const Teardown& teardown = ledger_.teardown(object);
    if (teardown.count == 0) return false;
    // The last releases may only be the end of one connection. That need not release what all connections
    // share, such as the listener, nor the objects of a site whose other objects may serve open connections.
    if (teardown.first_of_its_kind != teardown.made_before || ledger_.find(teardown.listener) != nullptr)
      return teardown.oldest < of_site.newest && ledger_.site_history(object) == nullptr;
    // Releasing a few things made last, such as a temporary MR, is not an attempt to release everything.
    const Survivors& of_owner = of_owners_.at({object.process, object.owner});
    return teardown.oldest < of_owner.newest || teardown.count >= of_owner.count;
  }

  // The site's objects are never released, it has made some both before and after a teardown, and no
  // connection is left that could use them.
  bool recurs_between_connections(const Object& object, const Survivors& of_site) const {
    const Teardown& teardown = ledger_.teardown(object);
    return ledger_.site_history(object) == nullptr && ledger_.process(object.process)->released_qps > 1 &&
           open_connections(object) == 0 && of_site.oldest <= teardown.first_of_its_kind &&
           teardown.first_of_its_kind < of_site.newest;
  }

  std::uint64_t open_connections(const Object& object) const {
    return ledger_.process(object.process)->live[static_cast<std::size_t>(Resource::qp)];
  }

  Finding describe(const Group& group, Reason reason) const {
    const Severity severity = reason <= Reason::site_history  ? Severity::error
                              : reason == Reason::no_teardown ? Severity::warning
                                                              : Severity::note;
    const Object& object = *group.front();
    Finding finding = finding_about(severity, group, ledger_);
    if (reason == Reason::site_history) finding.severity_in_v1 = Severity::warning;
    const std::string_view release =
        is_rsocket(object) ? "rclose" : user_release_of(object.resource, ledger_.stack(object.stack));
    finding.message =
        is_rsocket(object)
            ? fmt::format("{} never closed {}", owner_text(finding), counted(group.size(), "rsocket"))
            : fmt::format("{} never freed {}", owner_text(finding), objects_text(finding));
    const auto prove = [&](std::string proof, std::string_view text) {
      finding.details.emplace_back("proof", std::move(proof));
      finding.explanation.push_back(
          fmt::format("{} still alive {}", group.size() == 1 ? "it was" : "they were", text));
    };
    const auto point_at_release = [&](const Teardown& teardown, std::string otherwise) {
      finding.hint = add_site_siblings(finding, object, ledger_)
                         ? missing_release_hint(Siblings::of_site, release, finding)
                     : add_teardown(finding, object, teardown)
                         ? missing_release_hint(Siblings::of_connection, release, finding)
                         : std::move(otherwise);
    };
    switch (reason) {
      case Reason::orphaned: {
        const ClosedContext& closed = *ledger_.closed_context(object.context);
        prove("device-closed", "when the device was closed");
        point_at_release(closed.teardown, fmt::format("call {} before that", release));
        add_stack(finding, "detected", "the device was closed in", closed.stack, ledger_);
        break;
      }
      case Reason::site_history:
      case Reason::siblings_released:
        prove("siblings-released",
              reason == Reason::site_history
                  ? "at exit; their site kept more and more, while other objects came and went"
                  : "at exit, although the program's last teardown released its siblings");
        point_at_release(ledger_.teardown(object), fmt::format("call {}", release));
        break;
      case Reason::no_teardown:
        prove("alive-at-exit", "at exit, with no attempt to release everything");
        add_site_siblings(finding, object, ledger_);
        finding.hint = fmt::format(
            "call {} before exit; the kernel cleans up then, but not in a process that carries on", release);
        break;
      case Reason::failing_exit: prove("failing-exit", "when the program exited with an error"); break;
      case Reason::open_context:
        prove("open-context", "at exit, as is usual for a device that stays open");
        break;
    }
    return finding;
  }

  // Adds a stack of the teardown. A release of the same kind shows best where the missing one belongs.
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
  const std::map<ObjectId, Group> holders_ = ledger_.holders_of_refused();
  std::vector<const Object*> candidates_;
  std::set<ObjectId> in_the_way_;                                // objects that made a destroy fail
  std::map<std::pair<ObjectId, StackId>, int> pds_;              // by context and site
  std::map<std::pair<ProcessId, NameId>, Survivors> of_owners_;  // contexts and PDs are not counted
  std::map<std::pair<ProcessId, StackId>, Survivors> of_sites_;
};

class UserLeak : public Rule {
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    LeftBehind(ledger).describe_all(findings);
  }
};

}  // namespace

std::unique_ptr<Rule> make_user_leak() { return make_rule<UserLeak>(); }

}  // namespace rdmasan
