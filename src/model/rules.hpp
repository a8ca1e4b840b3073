#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>

#include "model/finding.hpp"

namespace rdmasan {

class Rule;
using MakeRule = std::unique_ptr<Rule> (*)();

// The descriptor of a rule: what users read about it, where it runs, and how it relates to other rules.
struct RuleEntry {
  std::string id;
  std::string_view levels;  // every severity that its findings can have, such as "error, note"
  std::string_view summary;
  std::string_view fires;   // completes "Fires when:"
  std::string_view spares;  // completes "Stays silent for:"

  MakeRule in_kernel = nullptr;  // the check that `watch` runs, if any
  MakeRule in_user = nullptr;    // the check that `run` runs, if any
  std::string_view elsewhere;    // what else makes these findings, such as "sweep"

  // When two rules have findings about one object, the rule with the higher blame gives the cause.
  int blame = 0;
  // The reports in the kernel's log that a finding can explain. The highest number is the likeliest cause.
  std::map<Symptom, int> explains;
  // A sweep drops such findings when the program gives up, since it may then leave its objects to the kernel.
  bool is_about_leftovers = false;
};

// Every rule, in the order in which reports list findings of one severity. RULE(some_id) stands for
// `some_id_rule`, which is defined in analysis/rules/*/some_id.cpp, or in explain/log_rules.cpp.
// clang-format off
#define RDMASAN_RULES(RULE)                                                                                \
  RULE(leak) RULE(stuck_teardown) RULE(release_backlog) RULE(still_live) RULE(growth) RULE(gained)         \
  RULE(double_init) RULE(driver_memory_leak) RULE(undrained_qp) RULE(destroy_busy) RULE(unacked_event)     \
  RULE(left_registered) RULE(reference_leak) RULE(module_memory_leak)                                      \
  RULE(use_after_destroy) RULE(fork_misuse) RULE(sq_overflow) RULE(cq_overrun) RULE(bad_sge)               \
  RULE(stale_mr) RULE(released_in_flight) RULE(stalled_qp) RULE(lost_wakeup)                               \
  RULE(failed_completion) RULE(failed_call) RULE(exhaustion)                                               \
  RULE(crash) RULE(hang) RULE(error_exit)                                                                  \
  RULE(log_kmemleak) RULE(log_restrack) RULE(log_warning) RULE(log_hung_task) RULE(log_refcount_wait)      \
  RULE(log_slab) RULE(log_oom) RULE(log_crash) RULE(log_driver) RULE(log_verb)
// clang-format on

#define RDMASAN_DECLARE(name) extern const RuleEntry name##_rule;
RDMASAN_RULES(RDMASAN_DECLARE)

std::span<const RuleEntry* const> all_rules();

}  // namespace rdmasan
