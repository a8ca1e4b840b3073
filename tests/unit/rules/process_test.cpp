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

TEST_F(Program, OpenContextWithOnePdIsOnlyANote) { EXPECT_THAT(end(ProcessEnd::exited), IsEmpty()); }

TEST_F(Program, ClosingTheDeviceOrphansEvenItsOnePd) {
  story.release({context});
  EXPECT_THAT(found(), ElementsAre("error leak 1 pd app"));
}

TEST_F(Program, TemporaryMrIsNoAttemptAtTeardown) {
  make(Resource::cq);
  make(Resource::qp);
  story.release({make(Resource::mr)});
  EXPECT_THAT(end(ProcessEnd::exited), testing::Each(testing::StartsWith("warning leak")));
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

}  // namespace
}  // namespace rdmasan
