#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"

namespace rdmasan {
namespace {

class CqOverrun : public Anomalies {
 public:
  CqOverrun() : Anomalies({Anomaly::cq_overrun, Anomaly::cq_error}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
    const bool is_proven = seen.anomaly == Anomaly::cq_error;
    if (!is_proven && site_has(site, Anomaly::cq_error)) return std::nullopt;
    Finding finding = about_queue(is_proven ? Severity::error : Severity::warning, site, ledger,
                                  is_proven ? "the event was taken in" : "posted in");
    const auto [sends, size] = QueueLoad::of(seen);
    finding.details.emplace_back("size", integer(size));
    if (is_proven) {
      finding.message = fmt::format("{} overran a completion queue: the device raised IBV_EVENT_CQ_ERR",
                                    owner_text(finding));
    } else {
      finding.message = fmt::format("{} had {} signaled sends uncollected on a completion queue of {}",
                                    owner_text(finding), sends, size);
      finding.details.emplace_back("uncollected", integer(sends));
    }
    finding.explanation.emplace_back(
        "an overrun loses completions, so whoever polls for them waits for ever");
    finding.hint = "size the CQ for all that its QPs can have outstanding, or poll it sooner";
    return finding;
  }
};

}  // namespace

const RuleEntry cq_overrun_rule{
    .id = "cq-overrun",
    .levels = "error, warning",
    .summary = "Completions exceed what a CQ holds",
    .fires =
        "It is an error when the program gets IBV_EVENT_CQ_ERR, and a warning when more signaled sends are "
        "uncollected than the CQ's real size.",
    .spares =
        "Queues that are together deeper than their CQ but are polled in time, posted receives, and "
        "IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN.",
    .in_user = make_rule<CqOverrun>,
};

}  // namespace rdmasan
