#include <fmt/core.h>

#include "rules/blocked_calls.hpp"
#include "rules/evidence.hpp"

namespace rdmasan {
namespace {

class StuckTeardown : public BlockedCalls {
  bool covers(const CallEntered& call) const override { return call.unacked == 0; }

  Finding describe(const Blocked& blocked, const Ledger& ledger) const override {
    Finding finding = begin_finding("stuck-teardown", blocked, ledger);
    finding.message = fmt::format("{} {} in the teardown of {}", owner_text(finding),
                                  blocked.returned ? "was slow" : "is stuck", objects_text(finding));
    finding.hint =
        "it has no event outstanding that rdmasan saw; check for one read straight from the descriptor";
    return finding;
  }
};

}  // namespace

extern const RuleEntry stuck_teardown_rule{.id = "stuck-teardown",
                                           .where = "kernel, user",
                                           .levels = "error",
                                           .summary = "A teardown is blocked",
                                           .fires =
                                               "A destroy, drain, disconnect, device removal or unload is "
                                               "blocked for --hang-after. If it returns after all, "
                                               "it becomes a warning in the kernel and a note in user space.",
                                           .spares = "Anything quicker.",
                                           .make = make_rule<StuckTeardown>};

}  // namespace rdmasan
