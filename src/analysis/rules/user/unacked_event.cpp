#include <fmt/core.h>

#include "analysis/support/blocked_calls.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

class UnackedEvent : public BlockedCalls {
  bool covers(const CallEntered& call, const Ledger& /*ledger*/) const override { return call.unacked != 0; }

  Finding describe(const Blocked& blocked, const Ledger& ledger) const override {
    const CallEntered& call = blocked.call;
    const bool is_completion = call.event_kind == EventKind::completion;
    const bool is_cm = call.event_kind == EventKind::cm;
    const std::string events =
        counted(std::abs(std::int64_t{call.unacked}), is_completion ? "completion event"
                                                      : is_cm       ? "CM event"
                                                                    : "async event");
    const std::string_view ack = is_completion ? "ibv_ack_cq_events"
                                 : is_cm       ? "rdma_ack_cm_event"
                                               : "ibv_ack_async_event";

    Finding finding = begin_finding(blocked, ledger);
    finding.details.emplace_back("unacked", std::int64_t{call.unacked});
    const std::string subject =
        fmt::format("{} {} on a {}", owner_text(finding), blocked.returned ? "waited" : "hangs",
                    info(finding.resource).noun);
    if (call.unacked > 0) {
      finding.message = fmt::format("{} with {} not acknowledged", subject, events);
      add_stack(finding, "event_taken", "the event was taken in", call.event_stack, ledger);
      finding.hint = fmt::format("call {} on every path, for this very object, before destroying it", ack);
    } else {
      finding.message = fmt::format("{} that had {} too many acknowledged", subject, events);
      add_stack(finding, "event_acked", "acknowledged in", call.event_stack, ledger);
      finding.hint =
          fmt::format("the destroy waits for equal counts; give {} only this object's events", ack);
    }
    return finding;
  }
};

}  // namespace

const RuleEntry unacked_event_rule{
    .id = "unacked-event",
    .levels = "error, note",
    .summary = "A destroy hangs on an event that was not acknowledged",
    .fires =
        "A destroy is blocked for longer than --hang-after, and its object has CQ, async or CM events that "
        "were taken and not acknowledged, or acknowledged too often. The finding replaces `stuck-teardown`, "
        "and becomes a note if the call returns after all.",
    .spares =
        "Batched acknowledgements, an acknowledgement from another thread while the destroy waits, events "
        "that were never read, and synchronous cm_ids.",
    .in_user = make_rule<UnackedEvent>,
    .blame = 1,
};

}  // namespace rdmasan
