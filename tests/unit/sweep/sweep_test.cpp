#include "sweep/sweep.hpp"

#include <gmock/gmock.h>

#include "model/rules.hpp"

namespace rdmasan::sweep {
namespace {

// A workload with two sites, which leaks a PD if the second call fails.
struct TwoSites : Target {
  std::optional<Trial> run(const std::string& fault, Time /*timeout*/) override {
    faults.push_back(fault);
    if (fault == interrupted_at) return std::nullopt;
    Trial trial{.report = {.command_end = CommandEnded{plain_status}}, .end = ProcessEnded{}};
    for (const std::string name : {"first", "second"}) {
      if (fault.empty() || (fault == name && name != unreachable))
        trial.sites.push_back({name, {{"ibv_create_cq", "libibverbs.so.1"}, {name, "app"}}});
    }
    if (fault == "second") trial.report.findings.push_back({.rule = &leak_rule, .resource = Resource::pd});
    return trial;
  }
  std::string reproduction(const std::string& fault) const override { return "fail " + fault; }

  Report sweep() {
    return sweep::run(*this, {}, [&](const Report& so_far) { verdicts.push_back(so_far.verdict()); }).value();
  }

  int plain_status = 0;
  std::string interrupted_at = "nowhere";
  std::string unreachable;
  std::vector<std::string> faults;
  std::vector<Verdict> verdicts;
};

TEST(Sweep, TriesEachSiteOnceAndIsNeverCleanHalfway) {
  TwoSites target;
  const Report report = target.sweep();
  EXPECT_THAT(target.faults, testing::ElementsAre("", "first", "second"));
  EXPECT_THAT(target.verdicts, testing::ElementsAre(Verdict::incomplete, Verdict::findings));
  EXPECT_THAT(report.incomplete_reasons, testing::IsEmpty());
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(*find_detail(report.findings[0], "reproduce"), Detail("fail second"));
}

TEST(Sweep, TriesNothingAfterAPlainRunThatFails) {
  TwoSites target;
  target.plain_status = 1;
  EXPECT_EQ(target.sweep().verdict(), Verdict::incomplete);
  EXPECT_THAT(target.faults, testing::ElementsAre(""));
}

TEST(Sweep, GivesASiteThatWasNotReachedASecondChanceAndThenSaysSo) {
  TwoSites target;
  target.unreachable = "first";
  EXPECT_THAT(target.sweep().incomplete_reasons,
              testing::ElementsAre(testing::StartsWith("first was not reached")));
  EXPECT_THAT(target.faults, testing::ElementsAre("", "first", "first", "second"));
}

TEST(Sweep, SaysHowFarItGotWhenInterrupted) {
  TwoSites target;
  target.interrupted_at = "second";
  const Report report = target.sweep();
  EXPECT_THAT(report.incomplete_reasons, testing::ElementsAre("the sweep was stopped after 1 of 2 sites"));
  EXPECT_FALSE(report.timed_out);
}

}  // namespace
}  // namespace rdmasan::sweep
