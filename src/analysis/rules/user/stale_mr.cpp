#include <fmt/core.h>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"

namespace rdmasan {
namespace {

class StaleMr : public Anomalies {
 public:
  StaleMr() : Anomalies({Anomaly::stale_memory}) {}

 private:
  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    const AnomalySeen& seen = site.first;
    Finding finding = about_other(Severity::error, site, ledger);
    const std::string_view how = StaleMemory::of(seen).was_freed ? "freed" : "unmapped";
    finding.message =
        fmt::format("{} used a memory region after its memory was {}", owner_text(finding), how);
    finding.explanation.emplace_back(
        StaleMemory::of(seen).was_freed
            ? "the device reads and writes a block that the heap may give to anyone"
            : "the MR still holds the old pages, so the device and the program no longer see the "
              "same memory");
    add_stack(finding, "freed", fmt::format("its memory was {} in", how), seen.other_ended, ledger);
    finding.hint = "deregister it, or drop it from the registration cache, when its memory is given up";
    return finding;
  }
};

}  // namespace

const RuleEntry stale_mr_rule{
    .id = "stale-mr",
    .levels = "error",
    .summary = "An MR was used after its memory was given up",
    .fires =
        "An MR's lkey is posted after free, realloc, munmap, mremap or MADV_DONTNEED took that part of its "
        "memory.",
    .spares =
        "A cache that deregisters late, a heap block that malloc has handed out again without unmapping it, "
        "neighbours of a page-rounded MR, and on-demand paging.",
    .in_user = make_rule<StaleMr>,
};

}  // namespace rdmasan
