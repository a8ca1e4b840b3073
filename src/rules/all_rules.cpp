#include <array>

#include "rules/rule.hpp"

namespace rdmasan {

extern const RuleEntry leak_rule, still_live_rule, destroy_busy_rule;

std::span<const RuleEntry* const> all_rules() {
  static constexpr std::array rules{&leak_rule, &still_live_rule, &destroy_busy_rule};
  return rules;
}

}  // namespace rdmasan
