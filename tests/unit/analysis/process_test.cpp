#include <gmock/gmock.h>

#include "story.hpp"

namespace rdmasan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Program : testing::Test {
  Program() {
    story.out.emit(ProcessStarted{process, story.out.name("app (pid 7)")});
    context = make(Resource::context);
    pd = make(Resource::pd);
  }

  StackId call(const std::string& function, const std::string& module = "app") {
    return story.out.stack({{"ibv_verb", "libibverbs.so.1"}, {function, module}, {"main", "app"}});
  }
  ObjectId make(Resource resource, Parents parents = {}, const std::string& module = "app") {
    const ObjectId id = story.out.new_object();
    story.out.emit(Created{.object = id,
                           .resource = resource,
                           .stack = call(std::string(info(resource).id), module),
                           .parents = parents,
                           .process = process,
                           .context = context});
    return id;
  }
  void seen(Anomaly anomaly, ObjectId object, ObjectId other = {}) {
    story.out.emit(AnomalySeen{.process = process,
                               .anomaly = anomaly,
                               .object = object,
                               .other = other,
                               .stack = call("post"),
                               .value = 1});
  }
  // Those above a note.
  std::vector<std::string> found() const {
    std::vector<std::string> lines = summary(story.analysis.report());
    std::erase_if(lines, [](const std::string& line) { return line.starts_with("note"); });
    return lines;
  }
  std::vector<std::string> end(ProcessEnd how, int code = 0) {
    story.out.emit(ProcessEnded{process, how, code});
    story.finish();
    return found();
  }
  // Each second, as many MRs as `made` says, of which `released` go again.
  void run_for(int seconds, const std::function<int(int)>& made, int released = 0) {
    for (int second = 0; second < seconds; ++second) {
      for (int i = 0; i < made(second); ++i) {
        const ObjectId mr = make(Resource::mr);
        if (i < released) story.release({mr});
      }
      story.pass(1s);
      story.out.emit(Tick{});
    }
  }

  Story story{Space::user};
  ProcessId process{1};
  ObjectId context{}, pd{};
};

TEST_F(Program, OpenContextWithOnePdIsOnlyANote) {
  end(ProcessEnd::exited);
  EXPECT_THAT(summary(story.analysis.report()), ElementsAre("note leak 1 pd app", "note leak 1 context app"));
}

TEST_F(Program, EachLibraryMayKeepOnePdButNoSiteTwo) {
  make(Resource::pd, {}, "libnccl.so.2");
  make(Resource::pd, {}, "libucp.so.0");
  make(Resource::pd, {}, "libucp.so.0");
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("warning leak 2 pd libucp.so.0"));
}

TEST_F(Program, EinvalIsExhaustionOnlyNearTheDevicesLimit) {
  const auto fail_with_limit = [&](std::uint64_t limit) {
    story.out.emit(CreateFailed{process, Resource::cq, EINVAL, call("grow"), limit});
    return summary(story.analysis.report());
  };
  for (int i = 0; i < 8; ++i) make(Resource::cq);
  EXPECT_THAT(fail_with_limit(17), ElementsAre("note failed-call 1 cq app"));
  EXPECT_THAT(fail_with_limit(16), testing::Contains("note exhaustion 1 cq app"));
}

TEST_F(Program, ClosingTheDeviceOrphansEvenItsOnePd) {
  story.release({context});
  EXPECT_THAT(found(), ElementsAre("error leak 1 pd app"));
}

TEST_F(Program, TemporaryMrIsNoAttemptAtTeardown) {
  make(Resource::cq);
  make(Resource::qp);
  story.release({make(Resource::mr)});
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("warning leak 1 cq app", "warning leak 1 qp app"));
}

TEST_F(Program, SiblingsReleasedMakeItAnError) {
  const ObjectId first = make(Resource::mr);
  make(Resource::mr);
  story.release({first});
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("error leak 1 mr app"));
}

TEST_F(Program, AnotherLibrarysTeardownSaysNothingOfThisOne) {
  const ObjectId theirs = make(Resource::qp, {}, "libmpi.so");
  make(Resource::qp);
  story.release({theirs});
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("warning leak 1 qp app"));
}

// A connection's objects, released again at once unless it stays open.
struct Server : Program {
  void serve(bool stays_open = false, bool forgets_mr = false) {
    const ObjectId mr = make(Resource::mr), qp = make(Resource::qp);
    if (!stays_open) story.release({qp});
    if (!stays_open && !forgets_mr) story.release({mr});
  }
};

TEST_F(Server, EndOfAConnectionIsNoAttemptToReleaseTheListener) {
  const ObjectId listener = make(Resource::cm_id);
  const ObjectId accepted = story.out.new_object();
  story.out.emit(Created{.object = accepted,
                         .resource = Resource::cm_id,
                         .stack = call("accept"),
                         .parents = {listener},
                         .process = process});
  serve();
  story.release({accepted});
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("warning leak 1 cm_id app"));
}

TEST_F(Server, NorOfWhatAllConnectionsShare) {
  make(Resource::cq);
  serve();
  serve();
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("warning leak 1 cq app"));
}

TEST_F(Server, ConnectionThatIsOpenAtExitIsNoProof) {
  serve();
  serve(true);
  serve();
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("warning leak 1 mr app", "warning leak 1 qp app"));
}

TEST_F(Server, SiteThatKeepsMoreThanTheOpenConnectionsNeedLeaks) {
  for (int i = 0; i < 20; ++i) serve(false, i % 4 == 0);
  serve(true);
  EXPECT_THAT(end(ProcessEnd::exited),
              testing::UnorderedElementsAre("error leak 6 mr app", "warning leak 1 qp app"));
}

TEST_F(Server, WhatEveryConnectionLeavesIsAnError) {
  for (int i = 0; i < 3; ++i) {
    const ObjectId qp = make(Resource::qp);
    make(Resource::cq);
    story.release({qp});
  }
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("error leak 3 cq app"));
}

TEST_F(Server, EvenIfItIsMadeFirst) {
  for (int i = 0; i < 3; ++i) {
    make(Resource::cq);
    serve();
  }
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("error leak 3 cq app"));
}

TEST_F(Program, LossConcernsOnlyItsProcessesAndTheirLifetime) {
  story.release({make(Resource::mr), context});
  story.out.emit(Lost{1, {}, "full", {ProcessId{2}}});
  story.pass(1s);
  story.out.emit(Lost{1, story.out.now(), "full"});
  EXPECT_THAT(found(), ElementsAre("error leak 1 pd app"));
  story.out.emit(Lost{1, {}, "full", {process}});
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Program, HintForABlockedDisconnectIsAboutThePeer) {
  story.out.emit(CallEntered{
      .thread = 7, .call = Call::disconnect, .object = make(Resource::cm_id), .process = process});
  run_for(11, [](int) { return 0; });
  EXPECT_THAT(story.analysis.report().findings.at(0).hint, testing::HasSubstr("waits until the peer"));
}

TEST_F(Program, FailedCompletionFollowsFromTheBadSgeOnItsOwnQp) {
  const ObjectId bad = make(Resource::qp), other = make(Resource::srq);
  seen(Anomaly::unknown_key, bad);
  seen(Anomaly::first_error, bad);
  seen(Anomaly::first_error, other);
  const Report report = story.analysis.report();
  ASSERT_EQ(report.findings.size(), 3);
  EXPECT_EQ(report.findings[1].caused_by, 1);
  EXPECT_EQ(report.findings[2].caused_by, std::nullopt);
}

TEST_F(Program, KilledIsIncompleteAndNotLeaking) {
  make(Resource::qp);
  EXPECT_THAT(end(ProcessEnd::killed), IsEmpty());
  EXPECT_EQ(story.analysis.report().verdict(), Verdict::incomplete);
}

TEST_F(Program, StrandedPdOfLibrdmacmIsBlamedOnTheMr) {
  const ObjectId shared = make(Resource::pd, {}, "librdmacm.so.1");
  make(Resource::mr, {shared});
  story.out.emit(DestroyRefused{shared, call("destroy_id"), EBUSY});
  EXPECT_THAT(end(ProcessEnd::exited), ElementsAre("error leak 1 mr app"));
}

TEST_F(Program, RefusalAfterDeviceRemovalIsNoBug) {
  story.out.emit(DestroyRefused{make(Resource::qp), call("destroy"), EIO});
  EXPECT_THAT(end(ProcessEnd::exited), IsEmpty());
}

TEST_F(Program, HangIsAnErrorUntilItReturns) {
  story.out.emit(CallEntered{.thread = 7, .object = make(Resource::cq), .process = process, .unacked = 1});
  EXPECT_THAT(found(), IsEmpty());
  run_for(11, [](int) { return 0; });
  EXPECT_THAT(found(), ElementsAre("error unacked-event 1 cq app"));
  story.out.emit(CallReturned{7});
  EXPECT_THAT(summary(story.analysis.report()), ElementsAre("note unacked-event 1 cq app"));
}

TEST_F(Program, GrowthFiresWhileItRisesAndNotOnceItLevelsOff) {
  run_for(
      8, [](int) { return 10; }, 7);
  EXPECT_THAT(found(), ElementsAre("warning growth 24 mr app"));
  run_for(3, [](int) { return 0; });
  EXPECT_THAT(found(), IsEmpty());
}

// Piles up MRs for eight seconds, rests, frees them all, and lives on for a while.
struct Pile : Program {
  void release_all() {
    for (auto id = static_cast<std::uint64_t>(pd) + 80; id > 0; --id) story.release({ObjectId{id}});
  }

  std::vector<std::string> outcome(int rest, int afterwards) {
    run_for(8, [](int) { return 10; });
    run_for(rest, [](int) { return 0; });
    release_all();
    run_for(afterwards, [](int) { return 0; });
    return end(ProcessEnd::exited);
  }
};

TEST_F(Pile, FreedOnlyAtExitIsStillGrowth) {
  EXPECT_THAT(outcome(0, 1), ElementsAre("warning growth 80 mr app"));
}
TEST_F(Pile, ThatHadLevelledOffIsNot) { EXPECT_THAT(outcome(5, 1), IsEmpty()); }
TEST_F(Pile, ThatDrainsLongBeforeExitIsNot) { EXPECT_THAT(outcome(0, 30), IsEmpty()); }

TEST_F(Pile, ThatLevelledOffJustAfterAReleaseIsNot) {
  run_for(8, [](int) { return 10; });
  story.release({make(Resource::cq)});
  run_for(30, [](int) { return 0; });
  release_all();
  EXPECT_THAT(end(ProcessEnd::exited), IsEmpty());
}

TEST_F(Program, SlowCleanUpDoesNotHideGrowth) {
  const ObjectId first = make(Resource::cq), last = make(Resource::cq);
  run_for(8, [](int) { return 10; });
  story.release({first});
  run_for(3, [](int) { return 0; });
  story.release({last});
  EXPECT_THAT(end(ProcessEnd::exited), testing::Contains("warning growth 80 mr app"));
}

TEST_F(Program, SlowExitDoesNotHideGrowth) {
  run_for(8, [](int) { return 10; });
  run_for(3, [](int) { return 0; });
  story.out.emit(ProcessEnded{.process = process, .how = ProcessEnd::exited, .exit_took = 3s});
  EXPECT_THAT(found(), testing::Contains("warning growth 80 mr app"));
}

TEST_F(Program, SlowExitDoesNotTurnAWarmUpIntoGrowth) {
  run_for(8, [](int) { return 10; });
  run_for(8, [](int) { return 0; });
  story.out.emit(ProcessEnded{.process = process, .how = ProcessEnd::exited, .exit_took = 3s});
  EXPECT_THAT(found(), testing::Not(testing::Contains(testing::HasSubstr("growth"))));
}

TEST_F(Program, LossLongBeforeTheRiseDoesNotHideIt) {
  story.out.emit(Lost{1, {}, "full"});
  story.pass(1s);
  run_for(8, [](int) { return 10; });
  EXPECT_THAT(found(), ElementsAre("warning growth 80 mr app"));
  story.out.emit(Lost{1, story.out.now(), "full"});
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Program, SlowGrowthShowsInLongerWindows) {
  run_for(400, [](int second) { return second % 20 == 0 ? 1 : 0; });
  EXPECT_THAT(found(), ElementsAre("warning growth 20 mr app"));
}

TEST_F(Program, CacheThatTailsOffAndChurnAreNoGrowth) {
  run_for(8, [](int second) { return 512 >> second; });
  EXPECT_THAT(found(), IsEmpty());
  run_for(
      30, [](int) { return 5; }, 5);
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Program, CqErrorProvesTheOverrun) {
  const ObjectId cq = make(Resource::cq);
  seen(Anomaly::cq_overrun, cq);
  EXPECT_THAT(found(), ElementsAre("warning cq-overrun 1 cq app"));
  seen(Anomaly::cq_error, cq);
  EXPECT_THAT(found(), ElementsAre("error cq-overrun 1 cq app"));
}

TEST_F(Program, RetryExcusesAnOverrunButNotAWedgedQueue) {
  const ObjectId qp = make(Resource::qp);
  seen(Anomaly::sq_overrun, qp);
  seen(Anomaly::sq_retry_worked, qp);
  EXPECT_THAT(found(), IsEmpty());
  seen(Anomaly::sq_full_of_unsignaled, qp);
  EXPECT_THAT(found(), ElementsAre("error sq-overflow 1 qp app"));
}

TEST_F(Program, SendLostAtResetMayTurnUp) {
  const ObjectId cq = make(Resource::cq), qp = make(Resource::qp);
  seen(Anomaly::sends_lost, qp, cq);
  EXPECT_THAT(found(), IsEmpty());
  seen(Anomaly::cq_lived_on, cq);
  EXPECT_THAT(found(), ElementsAre("warning undrained-qp 1 qp app"));
  seen(Anomaly::lost_send_collected, qp);
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Program, ChildrenThatLeaveOnlyLibrdmacmsDeviceAreForgotten) {
  for (std::uint32_t child = 100; child < 3100; ++child) {
    story.out.emit(ProcessStarted{ProcessId{child}, story.out.name("server"), static_cast<int>(child)});
    const auto leave = [&](Resource resource, const Stack& stack) {
      story.out.emit(Created{.object = story.out.new_object(),
                             .resource = resource,
                             .stack = story.out.stack(stack),
                             .process = ProcessId{child}});
    };
    leave(Resource::context,
          {{"ibv_open_device", "libibverbs.so.1"}, {"ucma_open_device", "librdmacm.so.1"}, {"main", "app"}});
    if (child == 3000) leave(Resource::cq, {{"ibv_create_cq", "libibverbs.so.1"}, {"main", "app"}});
    story.out.emit(ProcessEnded{ProcessId{child}});
  }
  EXPECT_LE(story.analysis.ledger().processes().size(), 1001);
  EXPECT_THAT(found(), ElementsAre("warning leak 1 cq app"));
  EXPECT_THAT(story.analysis.report().findings.at(0).stacks.at(0).caption,
              testing::HasSubstr("server (pid 3000)"));
}

}  // namespace
}  // namespace rdmasan
