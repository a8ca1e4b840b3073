#include "sweep/trial.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include "story.hpp"

namespace rdmasan::sweep {
namespace {

using testing::ElementsAre;

Finding leak(std::uint64_t count) {
  return {.id = 1,
          .rule = "leak",
          .severity = Severity::warning,
          .resource = Resource::mr,
          .count = count,
          .owner = "app"};
}

std::vector<std::string> outcome(Report failed) {
  const Site site{"ibv_create_qp:1", {{"ibv_create_qp", "libibverbs.so.1"}, {"main", "app"}}};
  return summary({.findings = compare({{.findings = {leak(1)}}}, {std::move(failed)}, site, "again")});
}

TEST(Sweep, OnlyWhatThePlainRunLackedCounts) {
  EXPECT_THAT(outcome({.findings = {leak(1)}}), testing::IsEmpty());
  EXPECT_THAT(outcome({.findings = {leak(2)}}), ElementsAre("error leak 2 mr app"));
}

TEST(Sweep, GivingUpIsListedApartFromCrashingAndHanging) {
  EXPECT_THAT(outcome({.command_end = CommandEnded{1}, .findings = {leak(2)}}),
              ElementsAre("note error-exit 1 unknown app"));
  EXPECT_THAT(outcome({.command_end = CommandEnded{0, SIGABRT}}),
              ElementsAre("note error-exit 1 unknown app"));
  EXPECT_THAT(outcome({.command_end = CommandEnded{0, SIGSEGV}}), ElementsAre("error crash 1 unknown app"));
  EXPECT_THAT(outcome({.timed_out = true}), ElementsAre("warning hang 1 unknown app"));
  EXPECT_THAT(outcome({.timed_out = true, .findings = {{.rule = "unacked-event", .fingerprint = "new"}}}),
              ElementsAre("error unacked-event 1 unknown "));
}

}  // namespace
}  // namespace rdmasan::sweep
