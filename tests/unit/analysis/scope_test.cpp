// An excuse holds only for the time, the owner and the device that it concerns.
#include <gmock/gmock.h>

#include "story.hpp"

namespace rdmasan {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

struct Scope : testing::Test {
  DeviceId use_device(const std::string& name) {
    story.device = story.out.new_device();
    story.out.emit(DeviceDescribed{story.device, story.out.name(name), story.out.name("rdma_rxe")});
    return story.device;
  }
  void leak_a_pd(const std::string& owner = "ulp") {
    const auto link = story.connect(owner);
    story.release({link.qp, link.cq, link.cm_id});
  }
  void block(CallEntered call) {
    call.thread = ++threads;
    call.since = story.out.now();
    story.out.emit(call);
  }
  void lose_events() {
    story.pass(1s);
    story.out.emit(Lost{1, story.out.now(), "full"});
    story.pass(1s);
  }
  void print(std::initializer_list<const char*> lines) {
    for (const char* line : lines) story.out.emit(KernelMessage{line});
  }
  std::vector<std::string> finish() { return summary(story.finish()); }

  Story story;
  ThreadId threads = 0;
};

TEST_F(Scope, LossAfterTheProofLeavesIt) {
  leak_a_pd();
  story.remove_device();
  lose_events();
  EXPECT_THAT(finish(), ElementsAre("error leak 1 pd ulp"));
}

TEST_F(Scope, LossAfterAnUnloadLeavesTheRefusal) {
  story.out.emit(DestroyRefused{story.make(Resource::cq, "ulp"), {}, EBUSY});
  story.pass(1ms);
  story.out.emit(ModuleUnloaded{story.out.name("ulp")});
  lose_events();
  EXPECT_THAT(finish(), ElementsAre("error destroy-busy 1 cq ulp"));
}

TEST_F(Scope, EarlierLossHidesOtherConnectionsButNotALaterQpsOwn) {
  lose_events();
  story.release({story.connect("ulp").cm_id});
  EXPECT_THAT(finish(), ElementsAre("error leak 1 qp ulp", "warning still-live 1 pd ulp",
                                    "warning still-live 1 cq ulp"));
}

TEST_F(Scope, LossBeforeAQpsBirthDoesNotHideItsDoubleInit) {
  lose_events();
  const auto link = story.connect("ulp");
  story.out.emit(
      Reinitialised{link.qp, story.device, story.site("ulp", "first"), story.site("ulp", "again")});
  EXPECT_THAT(summary(story.analysis.report()), ElementsAre("error double-init 1 rw_ctx ulp"));
}

TEST_F(Scope, CallThatWasStuckBeforeALossStaysAndAYoungOneGoes) {
  block({.object = story.make(Resource::qp, "old")});
  story.pass(20s);
  block({.object = story.make(Resource::qp, "young")});
  lose_events();
  EXPECT_THAT(finish(), ElementsAre("error stuck-teardown 1 qp old"));
}

TEST_F(Scope, SnapshotAfterALossNamesWhatIsGone) {
  const ObjectId gone = story.make(Resource::pd, "ulp", {}, trait::listed);
  const ObjectId kept = story.make(Resource::pd, "ulp", {}, trait::listed);
  lose_events();
  story.make(Resource::pd, "ulp", {}, trait::listed);
  story.out.emit(NetlinkSnapshot{{{story.device, Resource::pd, {static_cast<std::uint32_t>(kept)}}}});
  EXPECT_THAT(story.analysis.coverage().vanished_objects(), ElementsAre(gone));
}

TEST_F(Scope, EachHungRemovalIsReportedBesideCallsOnOtherDevices) {
  block({.object = story.make(Resource::qp, "third")});
  for (const std::string owner : {"first", "second"}) {
    block({.call = Call::remove_device, .device = use_device(owner + "0")});
    story.make(Resource::cm_id, owner);
  }
  EXPECT_THAT(finish(),
              UnorderedElementsAre("error stuck-teardown 1 qp third", "error stuck-teardown 1 cm_id first",
                                   "error stuck-teardown 1 cm_id second"));
}

TEST_F(Scope, RemovalThatWaitsForAStuckCallIsThatCallsMatter) {
  block({.call = Call::remove_device, .device = story.device});
  block({.object = story.make(Resource::qp, "ulp")});
  EXPECT_THAT(finish(), ElementsAre("error stuck-teardown 1 qp ulp"));
}

TEST_F(Scope, CallThatIsNotYetStuckAtTheEndDoesNotHideTheRemoval) {
  block({.call = Call::remove_device, .device = story.device});
  story.pass(20s);
  block({.object = story.make(Resource::qp, "ulp")});
  EXPECT_THAT(story.finish(7s).findings.at(0).message, HasSubstr("the removal of rxe0 is stuck"));
}

TEST_F(Scope, AnotherOwnersTeardownExcusesNoLeakAndHidesNothing) {
  leak_a_pd();
  story.make(Resource::pd, "keeper");
  block({.object = story.make(Resource::qp, "other")});
  EXPECT_THAT(finish(), UnorderedElementsAre("error leak 1 pd ulp", "error stuck-teardown 1 qp other",
                                             "warning still-live 1 pd keeper"));
}

TEST_F(Scope, OwnTeardownExcusesOnlyOnItsDevice) {
  leak_a_pd();
  use_device("rxe1");
  leak_a_pd();
  block({.object = story.make(Resource::srq, "ulp")});
  const Report report = story.finish();
  ASSERT_THAT(summary(report), ElementsAre("error leak 1 pd ulp", "error stuck-teardown 1 srq ulp"));
  EXPECT_THAT(report.findings[0].devices, ElementsAre("rxe0"));
}

TEST(BuiltIn, OnlyAWorkerInTheOwnersCodeExcusesALeak) {
  for (const std::string function : {"ulp_release_work", "wb_workfn"}) {
    Story story;
    const ObjectId cm_id = story.make(Resource::cm_id, "ulp");
    story.out.emit(
        Created{.object = story.out.new_object(),
                .resource = Resource::pd,
                .device = story.device,
                .stack = story.out.stack({{"__ib_alloc_pd", "vmlinux"}, {"ulp_connect", "vmlinux"}}),
                .declared_owner = story.out.name("ulp")});
    story.release({cm_id});
    story.out.emit(
        WorkersSampled{{{.stack = story.out.stack({{function, "vmlinux"}, {"kthread", "vmlinux"}})}}});
    EXPECT_EQ(story.finish().findings.at(0).rule->id, function == "wb_workfn" ? "leak" : "still-live");
  }
}

TEST_F(Scope, GidWarningIsNotCausedByAPdOrByAnotherDevice) {
  story.make(Resource::pd, "ulp");
  story.remove_device();
  use_device("rxe1");
  story.make(Resource::ah, "ulp");
  story.remove_device();
  print({"[ 1.000000] infiniband rxe0: GID entry ref leak for index 2 ref=1"});
  EXPECT_THAT(finish(), Contains("error log-warning 1 gid "));
}

TEST_F(Scope, GidWarningIsCausedByAHandleOnItsDevice) {
  story.make(Resource::ah, "ulp");
  story.remove_device();
  print({"[ 1.000000] GID entry ref leak for dev rxe0 index 2 ref=1"});
  EXPECT_THAT(finish(), ElementsAre("error leak 1 ah ulp", "note log-warning 1 gid "));
}

TEST_F(Scope, LeftoversAreNotCausedByALeakOnADeviceThatStays) {
  leak_a_pd();
  print(
      {"[ 1.000000] WARNING: CPU: 0 PID: 1 at drivers/infiniband/core/restrack.c:1 "
       "rdma_restrack_clean+0x1/0x2 [ib_core]",
       "[ 1.000001] Call Trace:", "[ 1.000002]  ib_dealloc_device+0x1/0x2 [ib_core]"});
  EXPECT_THAT(finish(), ElementsAre("error leak 1 pd ulp", "error log-restrack 1 unknown "));
}

TEST_F(Scope, PdOfSeveralConnectionsIsNotOneTeardownsToRelease) {
  const auto first = story.connect("ulp");
  const auto second = story.connect("ulp", first.pd);
  story.release({first.qp, first.cq, first.cm_id, second.qp, second.cq, second.cm_id});
  story.remove_device();
  const Finding leak = story.finish().findings.at(0);
  EXPECT_EQ(leak.stacks.size(), 1);
  EXPECT_THAT(leak.hint, HasSubstr("only once the last is gone"));
}

TEST_F(Scope, TimeoutNeverPromisesThatALongerOneWouldDo) {
  block({.object = story.make(Resource::qp, "ulp")});
  story.pass(20s);
  story.out.emit(SessionEnded{SessionEnd::timed_out});
  EXPECT_THAT(story.analysis.report().incomplete_reasons, ElementsAre(HasSubstr("a teardown still blocked")));
}

TEST_F(Scope, GapsOfOneKindAreOneLine) {
  for (int i = 10; i < 37; ++i) story.out.emit(Unchecked{"the list of {}", false, fmt::format("rxe{}", i)});
  EXPECT_THAT(story.finish().observed.unchecked,
              ElementsAre("the list of rxe10, rxe11, rxe12, rxe13, rxe14, rxe15, rxe16 and 20 more"));
}

TEST_F(Scope, HintToRemoveADeviceWarnsOfWhatThatCanDo) {
  story.make(Resource::pd, "ulp");
  EXPECT_THAT(story.finish().findings.at(0).hint, HasSubstr("only on a test machine"));
}

}  // namespace
}  // namespace rdmasan
