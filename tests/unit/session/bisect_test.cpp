#include "session/bisect.hpp"

#include <gmock/gmock.h>

#include "model/rules.hpp"

namespace rdmasan {
namespace {

int bisected(const Report& report, std::string_view pattern = "*:*") {
  return bisect_code_for(report, parse_suppressions(pattern, "test").at(0), {});
}

TEST(Bisect, OnlyTheWantedFindingMakesACommitBad) {
  const Report report{.command_end = CommandEnded{23}, .findings = {{.rule = &leak_rule, .owner = "ulp"}}};
  EXPECT_EQ(bisected(report), 1);
  EXPECT_EQ(bisected(report, "leak:ul*"), 1);
  EXPECT_EQ(bisected(report, "leak:other"), 0);
  const Report warned{.findings = {{.rule = &growth_rule, .severity = Severity::warning}}};
  EXPECT_EQ(bisected(warned), 0);
  EXPECT_EQ(bisected(warned, "growth:*"), 1);
}

TEST(Bisect, ACommitWithoutAVerdictIsSkipped) {
  EXPECT_EQ(bisected({}), 0);
  EXPECT_EQ(bisected({.command_end = CommandEnded{1}}), 125);
  EXPECT_EQ(bisected({.timed_out = true}), 125);
  EXPECT_EQ(bisected({.not_observed = "idle"}), 125);
  EXPECT_EQ(bisected({.incomplete_reasons = {"crashed"}, .findings = {{.rule = &log_crash_rule}}}, "leak:*"),
            125);
}

}  // namespace
}  // namespace rdmasan
