#include <array>

#include "rules/rule.hpp"

namespace rdmasan {

extern const RuleEntry leak_rule, still_live_rule, growth_rule, release_backlog_rule, double_init_rule,
    driver_memory_leak_rule, undrained_qp_rule, stuck_teardown_rule, destroy_busy_rule, unacked_event_rule,
    use_after_destroy_rule, fork_misuse_rule, exhaustion_rule;

std::span<const RuleEntry* const> all_rules() {
  // Where two rules speak of one object, the earlier tells the story.
  static constexpr std::array rules{
      &leak_rule,         &stuck_teardown_rule, &release_backlog_rule,    &still_live_rule,
      &growth_rule,       &double_init_rule,    &driver_memory_leak_rule, &undrained_qp_rule,
      &destroy_busy_rule, &unacked_event_rule,  &use_after_destroy_rule,  &fork_misuse_rule,
      &exhaustion_rule};
  return rules;
}

}  // namespace rdmasan
