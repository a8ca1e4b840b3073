#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

class ReleasedInFlight : public Anomalies {
 public:
  ReleasedInFlight() : Anomalies({Anomaly::released_in_flight, Anomaly::released_under_receive}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
    if (seen.anomaly == Anomaly::released_under_receive) return describe_receive(site, ledger);
    Finding finding = about_other(Severity::warning, site, ledger, "released in");
    finding.message =
        fmt::format("{} released {} while {} needed it", owner_text(finding), one(finding.resource),
                    counted(UncollectedSends::of(seen).count, "uncollected send"));
    finding.details.emplace_back("outstanding", integer(UncollectedSends::of(seen).count));
    finding.hint =
        "poll the send's completion first; if the connection is being closed, move its QP to the error "
        "state before this";
    return finding;
  }

  static Finding describe_receive(const AnomalySite& site, const Ledger& ledger) {
    Finding finding = about_other(Severity::warning, site, ledger, "the receive failed in");
    finding.variant = "receive";
    finding.message =
        fmt::format("{} deregistered a memory region under a posted receive", owner_text(finding));
    finding.explanation.emplace_back("a message came for that receive and was lost, and the QP failed");
    add_stack(finding, "destroyed", "and deregistered in", site.first.other_ended, ledger);
    finding.hint =
        "keep the MR until its receives have completed; if the connection is being closed, move its QP to "
        "the "
        "error state first";
    return finding;
  }
};

}  // namespace

const RuleEntry released_in_flight_rule{
    .id = "released-in-flight",
    .levels = "warning",
    .summary = "An MR or AH was released under a work request",
    .fires =
        "An MR or AH is released while a signaled send that needs it has not been polled. Or an MR is "
        "deregistered under a posted receive, which then fails.",
    .spares =
        "A QP that is in the error state, reset or gone; inline data; unsignaled sends; and posted receives "
        "that no message meets.",
    .in_user = make_rule<ReleasedInFlight>,
    .is_about_leftovers = true,
};

}  // namespace rdmasan
