#include <gmock/gmock.h>

#include "story.hpp"

namespace rdmasan {
namespace {

using testing::ElementsAre;

std::uint64_t alive_at(const History& history, Time time) {
  return history.series.at({Resource::mr, "ulp"})
      .at((history.began + time - history.time_of(0)) / history.step);
}

TEST(History, KeepsItsShapeInBoundedSpace) {
  Story story;
  std::vector<ObjectId> made;
  for (int hour = 0; hour < 100; ++hour) {
    made.push_back(story.make(Resource::mr, "ulp"));
    story.pass(1h);
  }
  story.release(made);
  story.remove_device();
  const History history = story.finish(1h).history;
  EXPECT_LE(history.samples, History::max_samples);
  for (const int hour : {0, 37, 99}) EXPECT_EQ(alive_at(history, 1h * hour + 30min), hour + 1);
  EXPECT_EQ(history.series.begin()->second.back(), 0);
  EXPECT_EQ(history.marks.at(0).text, "rxe0 removed");
}

TEST(History, SessionsAddUpByTheClock) {
  const auto session = [](Time began) {
    Story story(Space::kernel, {}, {.wall_clock = began.count()});
    story.make(Resource::mr, "ulp");
    return story.finish(10s).history;
  };
  History history = session(1001s);
  merge(history, session(1101s));
  EXPECT_EQ(alive_at(history, 50s), 1);
  EXPECT_EQ(alive_at(history, 105s), 2);
}

TEST(Alive, ALargeSiteDoesNotCrowdOutASmallOne) {
  Story story;
  for (std::size_t i = 0; i <= max_rows; ++i) story.make(Resource::mr, "ulp");
  story.make(Resource::pd, "ulp");
  const Report report = story.analysis.report();
  EXPECT_EQ(report.alive.size(), max_rows);
  EXPECT_EQ(report.alive.back().site, "make_pd");
}

TEST(Gained, CountsWhatIsNewAndSparesReplacements) {
  Story story(Space::kernel, {});
  story.make(Resource::mr, "ulp");
  const ObjectId replaced = story.make(Resource::cq, "ulp");
  story.pass(10s);
  for (int i = 0; i < 3; ++i) story.make(Resource::mr, "ulp");
  story.make(Resource::cq, "ulp");
  story.release({replaced, story.make(Resource::pd, "ulp")});
  const auto since = [&](Since time) {
    Analysis analysis(time);
    for (const Event& event : story.events) analysis.accept(event);
    return analysis.report();
  };
  EXPECT_THAT(summary(since(Time(5s))), ElementsAre("note gained 3 mr ulp"));
  EXPECT_THAT(since(WallTime(5s)).findings.at(0).explanation, ElementsAre("this site went from 1 to 4"));
  EXPECT_THAT(since(Time(1h)).findings.at(0).message, testing::HasSubstr("the trace ends"));
}

}  // namespace
}  // namespace rdmasan
