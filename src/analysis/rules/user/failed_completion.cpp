#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"
#include "model/verb_failures.hpp"

namespace rdmasan {
namespace {

class FailedCompletion : public Anomalies {
 public:
  FailedCompletion() : Anomalies({Anomaly::first_error}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
    const auto [code, opcode, length] = FailedRequest::of(seen);
    const CompletionStatus& status = completion_status(code);
    const std::string request = opcode ? request_text(*opcode, length) : "a receive";
    Finding finding = about_queue(Severity::note, site, ledger, "polled in");
    finding.message = fmt::format("a QP of {} first failed with IBV_WC_{}, on {}", owner_text(finding),
                                  status.name, request);
    add_details(finding, {{"status", fmt::format("IBV_WC_{}", status.name)},
                          {"request", request},
                          {"vendor_err", integer(seen.vendor_error)}});
    if (seen.vendor_error != 0)
      finding.explanation.push_back(fmt::format("the vendor's code is {0} ({0:#x})", seen.vendor_error));
    if (site.route && status.may_be_peers)
      finding.peers.push_back({*site.route, ledger.wall_time_of(site.time)});
    finding.variant = status.name;
    finding.hint = status.likely_cause;
    return finding;
  }
};

}  // namespace

const RuleEntry failed_completion_rule{
    .id = "failed-completion",
    .levels = "note",
    .summary = "A QP's first failed completion, decoded",
    .fires =
        "The program polls the first completion of a QP that is neither a success nor a flush. The note "
        "gives the status, the request, the vendor's code and, where that may be the cause, the peer.",
    .spares = "Flushes, which only follow the first failure.",
    .in_user = make_rule<FailedCompletion>,
};

}  // namespace rdmasan
