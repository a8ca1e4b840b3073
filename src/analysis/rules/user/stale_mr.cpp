#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"

namespace rdmasan {
namespace {

class StaleMr : public Anomalies {
 public:
  StaleMr() : Anomalies({Anomaly::stale_memory, Anomaly::stale_receive, Anomaly::stale_remote_key}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
    const bool is_received = seen.anomaly == Anomaly::stale_receive;
    Finding finding = about_other(Severity::error, site, ledger, is_received ? "polled in" : "posted in");
    const std::string_view how = StaleMemory::of(seen).was_freed ? "freed" : "unmapped";
    finding.hint = "deregister it, or drop it from the registration cache, when its memory is given up";
    std::string_view deed = "used a memory region after its memory was {}";
    if (is_received) {
      finding.variant = "receive";
      deed = "received a message into memory that was {} after the receive was posted";
      finding.hint = "keep the buffer until its receive has completed, or has been flushed";
    } else if (seen.anomaly == Anomaly::stale_remote_key) {
      finding.variant = "remote-key";
      deed = "used the remote key of a memory region after the peer's memory was {}";
    }
    finding.message = fmt::format("{} {}", owner_text(finding), fmt::format(fmt::runtime(deed), how));
    finding.explanation.emplace_back(
        StaleMemory::of(seen).was_freed
            ? "the device reads and writes a block that the heap may give to anyone"
            : "the MR still holds the old pages, so the device and the program no longer see the "
              "same memory");
    if (seen.other_ended == StackId::none) {
      finding.explanation.emplace_back("the heap shrank at the free of some other block");
    } else {
      add_stack(finding, "freed", fmt::format("its memory was {} in", how), seen.other_ended, ledger);
    }
    return finding;
  }
};

}  // namespace

const RuleEntry stale_mr_rule{
    .id = "stale-mr",
    .levels = "error",
    .summary = "An MR was used after its memory was given up",
    .fires =
        "An MR's memory is taken by free, realloc, munmap, mremap, MADV_DONTNEED, MAP_FIXED, shmdt or a heap "
        "that "
        "shrinks. Then its lkey is posted, or a receive that was already posted completes, or a QP of the "
        "same run "
        "reads or writes that part by the remote key.",
    .spares =
        "A cache that deregisters late, a heap block that malloc has handed out again with the same pages, "
        "neighbours of a page-rounded MR, receives that never complete, MADV_DONTNEED on shared memory, "
        "shared memory "
        "that is mapped again at its old address, and on-demand paging.",
    .in_user = make_rule<StaleMr>,
};

}  // namespace rdmasan
