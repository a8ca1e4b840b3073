#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"

namespace rdmasan {
namespace {

class SqOverflow : public Anomalies {
 public:
  SqOverflow()
      : Anomalies({Anomaly::sq_full_of_unsignaled, Anomaly::sq_overrun, Anomaly::sq_refused,
                   Anomaly::sq_retry_worked}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
    const bool is_wedged = seen.anomaly == Anomaly::sq_full_of_unsignaled;
    // A program that retries a refused post uses ENOMEM as back-pressure, and would do so on any adapter.
    const bool is_reported_otherwise =
        site_has(site, Anomaly::sq_retry_worked) || site_has(site, Anomaly::sq_full_of_unsignaled) ||
        (seen.anomaly == Anomaly::sq_overrun && site_has(site, Anomaly::sq_refused));
    if (!is_wedged && is_reported_otherwise) return std::nullopt;
    Finding finding = about_queue(is_wedged ? Severity::error : Severity::warning, site, ledger);
    const auto [sends, depth] = QueueLoad::of(seen);
    add_details(finding, {{"outstanding", integer(sends)}, {"depth", integer(depth)}});
    if (is_wedged) {
      finding.message =
          fmt::format("{} filled a send queue of {} with unsignaled work", owner_text(finding), depth);
      finding.explanation.emplace_back(
          "no completion will ever free those slots, so on real hardware every later post fails");
      finding.hint = fmt::format("signal at least one send in every {}, and poll its completion", depth);
    } else {
      finding.message =
          fmt::format("{} had {} sends outstanding on a send queue of {}", owner_text(finding), sends, depth);
      finding.explanation.emplace_back(seen.anomaly == Anomaly::sq_refused
                                           ? "the post was refused with ENOMEM, and no later one succeeded"
                                           : "this device took the post, but real adapters refuse it: they "
                                             "free a slot only when a completion is polled");
      finding.hint =
          "count every kind of send against max_send_wr, and give a slot back only on a polled send "
          "completion";
    }
    return finding;
  }
};

}  // namespace

const RuleEntry sq_overflow_rule{
    .id = "sq-overflow",
    .levels = "error, warning",
    .summary = "A send queue overflowed, or would on real hardware",
    .fires =
        "It is an error when the send queue is full and none of its work is signaled. It is a warning when "
        "posts outrun the granted max_send_wr, even if Soft-RoCE accepts them. A slot counts as free only "
        "once its completion, or a later one, has been polled.",
    .spares =
        "Selective signaling, sq_sig_all, a QP in the error state, and the QPs of a site where a post that "
        "got ENOMEM was retried with success.",
    .in_user = make_rule<SqOverflow>,
};

}  // namespace rdmasan
