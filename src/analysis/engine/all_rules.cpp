#include <array>

#include "analysis/engine/rule.hpp"

namespace rdmasan {

// Where two rules speak of one object, the earlier one's finding leads.
// clang-format off
#define RDMASAN_RULES(RULE)                                                                                \
  RULE(leak) RULE(stuck_teardown) RULE(release_backlog) RULE(still_live) RULE(growth) RULE(gained)         \
  RULE(double_init) RULE(driver_memory_leak) RULE(undrained_qp) RULE(destroy_busy) RULE(unacked_event)     \
  RULE(use_after_destroy) RULE(fork_misuse) RULE(sq_overflow) RULE(cq_overrun) RULE(bad_sge)               \
  RULE(stale_mr) RULE(released_in_flight) RULE(failed_completion) RULE(exhaustion)                         \
  RULE(crash) RULE(hang) RULE(error_exit)                                                                  \
  RULE(log_kmemleak) RULE(log_restrack) RULE(log_warning) RULE(log_hung_task) RULE(log_refcount_wait)      \
  RULE(log_slab) RULE(log_oom) RULE(log_crash)
// clang-format on

#define RDMASAN_DECLARE(name) extern const RuleEntry name##_rule;
RDMASAN_RULES(RDMASAN_DECLARE)

std::span<const RuleEntry* const> all_rules() {
#define RDMASAN_ADDRESS(name) &name##_rule,
  static constexpr std::array rules{RDMASAN_RULES(RDMASAN_ADDRESS)};
  return rules;
}

}  // namespace rdmasan
