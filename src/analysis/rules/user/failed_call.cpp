#include <fmt/core.h>
#include <infiniband/verbs.h>

#include <cstring>
#include <set>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "analysis/support/shortages.hpp"
#include "analysis/support/transitions.hpp"
#include "base/ascii.hpp"
#include "base/text.hpp"
#include "model/verb_failures.hpp"

namespace rdmasan {
namespace {

class FailedCall : public Rule {
 public:
  std::uint64_t interests() const override { return events<Created, CreateFailed, CallFailed>(); }

  void observe(const Event& event, const Ledger& ledger) override {
    if (const auto* created = std::get_if<Created>(&event.what)) {
      // Libraries look for a device's limits by trying sizes until one works.
      if (const auto tries = unexplained_.extract({created->process, created->resource}))
        for (const Key& key : tries.mapped()) sites_.erase(key);
    } else if (const auto* create = std::get_if<CreateFailed>(&event.what)) {
      add(*create, create->resource, event.time, ledger);
      const auto site = sites_.find({create->stack, create->error});
      if (site != sites_.end() && site->second && may_be_probe(*site->second, *create, ledger))
        unexplained_[{create->process, create->resource}].insert(site->first);
    } else {
      const auto& call = std::get<CallFailed>(event.what);
      const Object* object = ledger.find(call.object);
      add(call, object != nullptr ? object->resource : Resource::unknown, event.time, ledger);
    }
  }

  void conclude(const Ledger& /*ledger*/, std::vector<Finding>& findings) const override {
    for (const auto& [key, finding] : sites_) {
      if (finding) findings.push_back(*finding);
    }
  }

 private:
  using Key = std::pair<StackId, int>;  // a call and its errno

  // The usual causes of these errors are guesses, which also fit a size that was only being tried.
  static bool may_be_probe(const Finding& finding, const CreateFailed& failed, const Ledger& ledger) {
    const bool is_vague = failed.error == EINVAL || failed.error == ENOMEM || failed.error == EREMOTEIO;
    const std::string& call = ledger.stack(failed.stack).front().function;
    return finding.hint.empty() || (is_vague && finding.hint == usual_causes(call, failed.error));
  }

  void add(const auto& failed, Resource resource, Time now, const Ledger& ledger) {
    // Libraries find out what a device can do by trying it.
    const Stack& stack = ledger.stack(failed.stack);
    if (stack.empty() || failed.error == EOPNOTSUPP || failed.error == EPROTONOSUPPORT ||
        failed.error == ENOSYS)
      return;
    const auto [entry, is_new] = sites_.try_emplace({failed.stack, failed.error});
    if (!is_new && entry->second) ++entry->second->count;
    if (!is_new) return;
    Finding finding =
        finding_in_call(Severity::note, resource, failed.process, "called in", failed.stack, ledger);
    const std::string& call = stack.front().function;
    finding.message =
        fmt::format("{} failed for {}: {}", call, owner_text(finding), std::strerror(failed.error));
    finding.moment = now;
    finding.variant = std::to_string(failed.error);
    add_details(finding, {{"call", call}, {"errno", std::int64_t{failed.error}}});
    finding.hint = usual_causes(call, failed.error);
    if (explain(failed, finding, ledger)) entry->second = std::move(finding);
  }

  // Returns false if `exhaustion` says all that there is to say.
  static bool explain(const CreateFailed& failed, Finding& finding, const Ledger& ledger) {
    if (failed.bytes > 0) finding.details.emplace_back("bytes_asked", integer(failed.bytes));
    if (failed.memlock_limit != unlimited) return explain_memlock(failed, finding, ledger);
    if (failed.mapping != NameId::none) {
      const std::string mapping = ledger.names().text_from_event(failed.mapping);
      finding.explanation.push_back(fmt::format("its {} lie in {}", size_text(failed.bytes), mapping));
      finding.details.emplace_back("mapping", mapping);
    }
    constexpr unsigned needs_local_write = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
    if (failed.error == EINVAL && (failed.access & needs_local_write) != 0 &&
        (failed.access & IBV_ACCESS_LOCAL_WRITE) == 0) {
      finding.hint = "remote write and atomic access need IBV_ACCESS_LOCAL_WRITE too";
      return true;
    }
    if (failed.error == ENOMEM && failed.bytes > 0) {
      finding.explanation.push_back(
          fmt::format("it asked for {}, and no limit on locked memory applies", size_text(failed.bytes)));
      finding.hint =
          fmt::format("{}; `rdmasan status` shows who holds them", usual_causes("ibv_reg_mr", ENOMEM));
    }
    const Process* process = ledger.process(failed.process);
    return process == nullptr || !means_shortage(failed, *process) ||
           (process->live[static_cast<std::size_t>(failed.resource)] == 0 && failed.error != EMFILE &&
            failed.error != ENFILE);
  }

  static bool explain_memlock(const CreateFailed& failed, Finding& finding, const Ledger& ledger) {
    std::uint64_t registered = 0;
    for (const auto& [id, object] : ledger.objects())
      registered += object.process == failed.process ? object.pinned_bytes() : 0;
    const std::uint64_t pinned = std::max(failed.pinned, registered);  // it is 0 if it could not be read
    add_details(finding, {{"bytes_held", integer(registered)},
                          {"bytes_pinned", integer(pinned)},
                          {"memlock_limit", integer(failed.memlock_limit)}});
    finding.explanation.push_back(
        fmt::format("{}the process had registered {} and pinned {}; its limit on locked memory is {}",
                    failed.bytes > 0 ? fmt::format("it asked for {}, and ", size_text(failed.bytes)) : "",
                    size_text(registered), size_text(pinned), size_text(failed.memlock_limit)));
    // An MR is pinned in whole pages. How much a queue would pin is not known.
    constexpr std::uint64_t rounding = 2 * 65536;
    const bool fits = failed.bytes > 0 && failed.bytes + pinned + rounding <= failed.memlock_limit;
    finding.hint =
        fits ? "that is within the limit, so the machine or the device is short; see `rdmasan status`"
             : std::string(memlock_remedy);
    return true;
  }

  static bool explain(const CallFailed& failed, Finding& finding, const Ledger& ledger) {
    if (const Object* object = ledger.find(failed.object)) {
      if (object->device != DeviceId::none) finding.devices = {ledger.device_name(object->device)};
      add_creation_stack(finding, *object, "created",
                         fmt::format("the {} was created", info(object->resource).short_noun), ledger);
    }
    if ((failed.attribute_mask & IBV_QP_STATE) == 0) return true;
    const std::string from(qp_state_name(failed.from_state)), to(qp_state_name(failed.to_state));
    finding.explanation.push_back(fmt::format("it was to move the QP from {} to {}", from, to));
    add_details(finding, {{"from_state", from}, {"to_state", to}});
    const auto missing =
        missing_attributes(failed.qp_type, failed.from_state, failed.to_state, failed.attribute_mask);
    if (failed.error == EINVAL && !is_legal_transition(failed.from_state, failed.to_state)) {
      finding.hint = "no QP can do that; it goes from RESET through INIT and RTR to RTS";
    } else if (failed.error == EINVAL && !missing.empty()) {
      finding.hint = fmt::format("that needs {} in the attribute mask", listed(missing));
      finding.details.emplace_back("missing_attributes", join(missing, " "));
    } else if ((failed.attribute_mask & IBV_QP_AV) != 0) {
      explain_route(failed, finding, ledger);
    }
    return true;
  }

  static void explain_route(const CallFailed& failed, Finding& finding, const Ledger& ledger) {
    const std::string own = ledger.names().text_from_event(failed.address);
    const std::string peer = ledger.names().text_from_event(failed.peer_address);
    add_details(finding, {{"address", own.empty() ? Detail() : own}, {"peer_address", peer}});
    if (failed.gid_index < 0) {
      finding.explanation.push_back(fmt::format("the route was to {}, with no GID", peer));
      if (own.empty()) finding.hint = "this port has no LID, as on RoCE, so set is_global and give a GID";
      return;
    }
    finding.details.emplace_back("gid_index", integer(failed.gid_index));
    finding.explanation.push_back(fmt::format("the route was from GID {}, which is {}, to {}",
                                              failed.gid_index, own.empty() ? "empty" : own, peer));
    if (own.empty()) {
      finding.hint = "choose an sgid_index that has an address; `ibv_devinfo -v` lists them";
    } else if (has(own, ".") != has(peer, ".")) {
      finding.hint =
          "one GID is an IPv4 address and the other is not, so the two ends have chosen unlike GID indexes";
    }
  }

  std::map<Key, std::optional<Finding>> sites_;
  std::map<std::pair<ProcessId, Resource>, std::set<Key>> unexplained_;
};

}  // namespace

const RuleEntry failed_call_rule{
    .id = "failed-call",
    .levels = "note",
    .summary = "A verb failed, with its likely cause",
    .fires =
        "A create, ibv_modify_qp, or a call that binds, listens, resolves, connects or accepts returns an "
        "error. "
        "For a shortage of locked memory the note gives the bytes asked for and held, and the limit. For a "
        "bad "
        "address it says what is mapped there. For a QP it gives the missing attributes, or both GIDs.",
    .spares =
        "A feature that the device lacks, a failure that --fail has injected, and what `exhaustion` "
        "explains. A "
        "create that fails for no known cause, if the process goes on to make an object of that kind.",
    .in_user = make_rule<FailedCall>,
};

}  // namespace rdmasan
