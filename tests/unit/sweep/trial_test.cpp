#include "sweep/process_trial.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include "model/rules.hpp"
#include "output/formats/formats.hpp"
#include "story.hpp"

namespace rdmasan::sweep {
namespace {

using testing::ElementsAre;

Finding leak(std::uint64_t count) {
  return {.id = 1,
          .rule = &leak_rule,
          .severity = Severity::warning,
          .resource = Resource::mr,
          .count = count,
          .owner = "app"};
}

Finding usual_pd() {
  return {.id = 2,
          .rule = &leak_rule,
          .severity = Severity::note,
          .resource = Resource::pd,
          .owner = "app",
          .details = {{"proof", "open-context"}}};
}

std::vector<Finding> story_of(const Trial& failed, const std::string& call = "ibv_create_qp") {
  const Site site{call + ":1", {{call, "libibverbs.so.1"}, {"main", "app"}}};
  return compare({{.findings = {leak(1)}}}, failed, site, "again");
}

std::vector<std::string> outcome(std::optional<ProcessEnded> end, std::vector<Finding> findings = {},
                                 std::string output = "") {
  return summary(
      {.findings =
           story_of({.report = {.findings = std::move(findings)}, .output = std::move(output), .end = end})});
}

const ProcessEnded success{}, failure{.code = 1};
ProcessEnded killed(int signal) { return {.how = ProcessEnd::killed, .signal = signal}; }

TEST(Sweep, OnlyWhatThePlainRunLackedCounts) {
  EXPECT_THAT(outcome(success, {leak(1)}), testing::IsEmpty());
  EXPECT_THAT(outcome(success, {leak(2)}), ElementsAre("error leak 2 mr app"));
}

TEST(Sweep, ALonePdIsListedAndOneFailureIsOneStory) {
  const auto story = story_of({.report = {.findings = {leak(2), usual_pd()}}, .end = success});
  ASSERT_THAT(summary({.findings = story}), ElementsAre("error leak 2 mr app", "error leak 1 pd app"));
  EXPECT_EQ(story[1].caused_by, story[0].id);
}

TEST(Sweep, GivingUpIsListedApartFromCrashingAndHanging) {
  EXPECT_THAT(outcome(failure, {leak(2)}), ElementsAre("note error-exit 1 unknown app"));
  EXPECT_THAT(outcome(killed(SIGABRT), {}, "app: Assertion `qp' failed."),
              ElementsAre("note error-exit 1 unknown app"));
  EXPECT_THAT(outcome(killed(SIGABRT), {}, "free(): invalid pointer"),
              ElementsAre("error crash 1 unknown app"));
  EXPECT_THAT(outcome(killed(SIGSEGV)), ElementsAre("error crash 1 unknown app"));
  EXPECT_THAT(outcome(std::nullopt), ElementsAre("warning hang 1 unknown app"));
  EXPECT_THAT(outcome(std::nullopt, {{.rule = &unacked_event_rule}}),
              ElementsAre("error unacked-event 1 unknown "));
}

TEST(Sweep, ExitsAreFoldedByCallAndTheErrorIsPrintedLast) {
  Report report;
  add_trial_findings(report, story_of({.end = killed(SIGSEGV)}));
  for (int i = 0; i < 28; ++i)
    add_trial_findings(report, story_of({.end = failure}, fmt::format("ibv_verb{}", i % 7)));
  ASSERT_EQ(report.findings.size(), 8);
  EXPECT_EQ(report.findings[1].count, 4);
  const std::string text = text_report(report, {.worst_last = true});
  EXPECT_THAT(text, testing::StartsWith("note[error-exit]: 4 more"));
  EXPECT_GT(text.find("error[crash]"), text.rfind("note[error-exit]"));
}

}  // namespace
}  // namespace rdmasan::sweep
