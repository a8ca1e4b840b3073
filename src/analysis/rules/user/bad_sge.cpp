#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

class BadSge : public Anomalies {
 public:
  BadSge()
      : Anomalies({Anomaly::dead_key, Anomaly::unknown_key, Anomaly::foreign_key, Anomaly::out_of_range,
                   Anomaly::no_access, Anomaly::beyond_block, Anomaly::remote_beyond_block}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
    Finding finding = about_other(Severity::error, site, ledger);
    const auto say = [&](std::string reason, std::string_view fault, std::string hint) {
      finding.variant = reason;
      finding.details.emplace_back("reason", std::move(reason));
      finding.message = fmt::format("{} posted {}", owner_text(finding), fault);
      finding.hint = std::move(hint);
    };
    if (seen.anomaly == Anomaly::dead_key) {
      say("dead-key", "the lkey of an MR that had been deregistered",
          "look for a cached SGE or key that outlives its MR");
      add_stack(finding, "destroyed", "and deregistered in", seen.other_ended, ledger);
    } else if (seen.anomaly == Anomaly::unknown_key) {
      say("unknown-key", "an lkey that no MR of that device context has",
          "check that it is not an rkey, another context's key, or uninitialised");
    } else if (seen.anomaly == Anomaly::foreign_key) {
      say("foreign-pd", "the lkey of an MR from another PD than its queue's",
          "register the memory on the queue's own PD");
    } else if (seen.anomaly == Anomaly::no_access) {
      say("no-access", "a receive, read or atomic into an MR without IBV_ACCESS_LOCAL_WRITE",
          "if the device is meant to write there, add that flag to the registration");
    } else if (seen.anomaly == Anomaly::beyond_block || seen.anomaly == Anomaly::remote_beyond_block) {
      const auto [offset, length, block_size] = SgeRange::of(seen);
      say("beyond-block",
          fmt::format("{} at offset {} of {} heap block of {}", counted(length, "byte"), offset,
                      seen.anomaly == Anomaly::beyond_block ? "a" : "the peer's",
                      counted(block_size, "byte")),
          "give malloc and ibv_reg_mr the same size");
      finding.explanation.emplace_back(
          "the MR is longer than its block, so the device also reaches the blocks behind it");
      add_details(finding,
                  {{"offset", offset}, {"length", integer(length)}, {"block_size", integer(block_size)}});
    } else {
      const auto [offset, length, mr_length] = SgeRange::of(seen);
      say("out-of-range",
          fmt::format("{} at offset {} of an MR of {}", counted(length, "byte"), offset,
                      counted(mr_length, "byte")),
          "check the SGE's address and length, and that the key is this buffer's");
      add_details(finding,
                  {{"offset", offset}, {"length", integer(length)}, {"mr_length", integer(mr_length)}});
    }
    return finding;
  }
};

}  // namespace

const RuleEntry bad_sge_rule{
    .id = "bad-sge",
    .levels = "error",
    .summary = "A work request names memory that its key does not cover",
    .fires =
        "An lkey is dead, unknown or from another PD; or an SGE reaches outside its MR; or a receive, read "
        "or atomic goes into an MR without local write access; or a local or remote range runs out of the "
        "heap block at which a longer MR begins.",
    .spares =
        "Inline sends, empty SGEs, MRs with an iova of their own, parent domains, MRs that cover several "
        "heap blocks, and unknown keys on a PD where a direct verb could have made them.",
    .in_user = make_rule<BadSge>,
};

}  // namespace rdmasan
