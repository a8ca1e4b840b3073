#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

class ReleasedInFlight : public Anomalies {
 public:
  ReleasedInFlight() : Anomalies({Anomaly::released_in_flight}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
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
};

}  // namespace

const RuleEntry released_in_flight_rule{
    .id = "released-in-flight",
    .levels = "warning",
    .summary = "An MR or AH was released under a send",
    .fires = "An MR or AH is released while a signaled send that needs it has not been polled.",
    .spares =
        "A QP that is in the error state, reset or gone; inline data; unsignaled sends; and posted "
        "receives.",
    .in_user = make_rule<ReleasedInFlight>,
    .is_about_leftovers = true,
};

}  // namespace rdmasan
