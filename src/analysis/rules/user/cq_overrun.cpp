#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"

namespace rdmasan {
namespace {

class CqOverrun : public Anomalies {
 public:
  CqOverrun() : Anomalies({Anomaly::cq_overrun, Anomaly::cq_error, Anomaly::cq_filled}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
    const bool is_proven = seen.anomaly == Anomaly::cq_error;
    if (!is_proven && site_has(site, Anomaly::cq_error)) return std::nullopt;
    const bool was_filled = seen.anomaly == Anomaly::cq_filled;
    if (was_filled && site_has(site, Anomaly::cq_overrun)) return std::nullopt;
    Finding finding = about_queue(is_proven ? Severity::error : Severity::warning, site, ledger,
                                  is_proven    ? "the event was taken in"
                                  : was_filled ? "polled in"
                                               : "posted in");
    const auto [sends, size] = QueueLoad::of(seen);
    finding.details.emplace_back("size", integer(size));
    if (is_proven) {
      finding.message = fmt::format("{} overran a completion queue: the device raised IBV_EVENT_CQ_ERR",
                                    owner_text(finding));
    } else if (was_filled) {
      finding.message = fmt::format("{} probably overran a completion queue of {} with receives",
                                    owner_text(finding), size);
      finding.explanation.emplace_back(
          "it was full, a QP has failed without flushing its receives, and the device has an asynchronous "
          "event that nobody has read");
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
        "It is an error when the program gets IBV_EVENT_CQ_ERR. It is a warning when more signaled sends are "
        "uncollected than the CQ's real size, or when a CQ was full and one of its QPs has failed with "
        "receives that never completed.",
    .spares =
        "Queues that are together deeper than their CQ but are polled in time, receives that are only "
        "posted, and IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN.",
    .in_user = make_rule<CqOverrun>,
};

}  // namespace rdmasan
