#include <gmock/gmock.h>

#include "analysis/support/fate.hpp"
#include "story.hpp"

namespace rdmasan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Story::Link leak_a_pd(Story& story) {
  const auto link = story.connect("ulp");
  story.release({link.qp, link.cq, link.cm_id});
  return link;
}

TEST(Leak, FullTeardownIsClean) {
  Story story;
  story.release({leak_a_pd(story).pd});
  story.remove_device();
  EXPECT_EQ(story.finish().verdict(), Verdict::clean);
}

TEST(Leak, DeviceRemovalIsProofAtOnceAndShowsWhereTheRestWent) {
  Story story;
  leak_a_pd(story);
  EXPECT_THAT(summary(story.analysis.report()), IsEmpty());
  story.remove_device();
  const Report report = story.analysis.report();
  ASSERT_THAT(summary(report), ElementsAre("error leak 1 pd ulp"));
  const LabelledStack& siblings = report.findings[0].stacks.at(1);
  EXPECT_EQ(siblings.role, "siblings_released");
  EXPECT_EQ(siblings.stack.at(1).function, "tear_down");
  EXPECT_THAT(siblings.caption, testing::HasSubstr("1 CQ, 1 QP and 1 cm_id"));
}

TEST(Leak, UnloadBlamesOnlyWhatThatLoadMade) {
  Story story;
  story.make(Resource::pd, "ulp", {}, trait::per_device);
  story.make(Resource::cq, "ib_core");
  story.pass(1ms);
  story.out.emit(ModuleUnloaded{story.out.name("ulp")});
  story.make(Resource::pd, "ulp", {}, trait::per_device);
  EXPECT_THAT(summary(story.finish()), ElementsAre("error leak 1 pd ulp"));
}

TEST(Leak, ObjectsOfOneSiteAreOneFinding) {
  Story story;
  for (int i = 0; i < 3; ++i) leak_a_pd(story);
  EXPECT_EQ(wait_needed(story.analysis.ledger()), Wait::as_long_as_allowed);
  EXPECT_THAT(summary(story.finish()), ElementsAre("error leak 3 pd ulp"));
}

TEST(Leak, QpWithoutItsCmIdIsTheCauseOfItsPoolEvenWhileOthersAreConnected) {
  Story story;
  const auto lost = story.connect("ulp");
  story.make(Resource::mr, "ulp", {lost.pd, lost.qp});
  story.release({lost.cm_id});
  story.out.emit(CommandEnded{});
  story.make(Resource::cm_id, "ulp", {}, trait::preexisting);
  const Report report = story.finish();
  ASSERT_THAT(summary(report), ElementsAre("error leak 1 qp ulp", "error leak 1 mr ulp",
                                           "warning still-live 1 pd ulp", "warning still-live 1 cq ulp"));
  EXPECT_EQ(report.findings[1].caused_by, 1);
}

TEST(Leak, OlderObjectNeedsItsDeviceToGo) {
  Story story;
  story.make(Resource::pd, "ulp", {}, trait::preexisting);
  EXPECT_THAT(summary(story.finish()), IsEmpty());
  story.remove_device();
  EXPECT_THAT(summary(story.analysis.report()), ElementsAre("error leak 1 pd ulp"));
}

TEST(Leak, WhatRightlyStaysIsSilent) {
  Story story;
  story.out.emit(CmStateChanged{story.make(Resource::cm_id, "ulp"), CmState::listening});
  const auto link = story.connect("ulp", story.make(Resource::pd, "ulp", {}, trait::per_device));
  story.make(Resource::cq, "ib_core");
  story.make(Resource::pd, "rdma_rxe");
  story.make(Resource::qp, "daemon", {}, trait::of_process);
  story.release({link.qp, link.cq, link.cm_id});
  EXPECT_EQ(wait_needed(story.analysis.ledger()), Wait::no_longer);
  EXPECT_EQ(story.finish().verdict(), Verdict::clean);
}

TEST(Leak, ListenerDoesNotExcuseAConnectionsPd) {
  Story story;
  story.out.emit(CmStateChanged{story.make(Resource::cm_id, "ulp"), CmState::listening});
  leak_a_pd(story);
  EXPECT_THAT(summary(story.finish()), ElementsAre("error leak 1 pd ulp"));
}

TEST(Leak, LostEventsMayHideTheRelease) {
  Story story;
  leak_a_pd(story);
  story.out.emit(Lost{1, story.out.now(), "full"});
  story.pass(1ms);
  story.make(Resource::cq, "ulp");
  story.remove_device();
  EXPECT_THAT(summary(story.finish()), ElementsAre("error leak 1 cq ulp"));
}

const auto only_a_warning = ElementsAre("warning still-live 1 pd ulp");

TEST(StillLive, RecentReleasesAreNoProof) {
  Story story;
  leak_a_pd(story);
  EXPECT_THAT(summary(story.finish(100ms)), only_a_warning);
}

TEST(StillLive, WorkerInTheOwnersCodeMayYetRelease) {
  for (const std::string module : {"ulp", "another"}) {
    Story story;
    leak_a_pd(story);
    story.out.emit(WorkersSampled{{{.stack = story.site(module, "release_work")}}});
    EXPECT_EQ(story.finish().findings.at(0).rule->id, module == "ulp" ? "still-live" : "leak");
  }
}

TEST(StillLive, PdKeptFromOneConnectionToTheNextIsACache) {
  Story story;
  const auto second = story.connect("ulp", leak_a_pd(story).pd);
  story.release({second.qp, second.cq, second.cm_id});
  EXPECT_THAT(summary(story.finish()), only_a_warning);
}

TEST(StillLive, PdMadeBeforeAnyConnectionIsNotTheirs) {
  Story story;
  const auto link = story.connect("ulp", story.make(Resource::pd, "ulp"));
  story.release({link.qp, link.cq, link.cm_id});
  EXPECT_THAT(summary(story.finish()), only_a_warning);
}

TEST(StillLive, MrOnAPerDevicePdMayBePooled) {
  Story story;
  const auto link = story.connect("ulp", story.make(Resource::pd, "ulp", {}, trait::per_device));
  story.make(Resource::mr, "ulp", {link.pd});
  story.release({link.qp, link.cq, link.cm_id});
  EXPECT_THAT(summary(story.finish()), ElementsAre("warning still-live 1 mr ulp"));
}

TEST(StillLive, OpenConnectionsMatterOnlyAfterACommand) {
  Story with_command;
  with_command.connect("ulp");
  EXPECT_EQ(with_command.finish().count(Severity::warning), 4U);
  Story without(Space::kernel, {});
  without.connect("ulp");
  EXPECT_EQ(without.finish().verdict(), Verdict::clean);
}

}  // namespace
}  // namespace rdmasan
