#include <gmock/gmock.h>

#include "story.hpp"

namespace rdmasan {
namespace {

using testing::ElementsAre;

struct Coverages : testing::Test {
  void list(std::vector<std::uint32_t> pds) {
    story.out.emit(NetlinkSnapshot{{{story.device, Resource::pd, std::move(pds)}}});
  }

  Story story;
  std::uint32_t pd = static_cast<std::uint32_t>(story.make(Resource::pd, "ib_core", {}, trait::listed));
};

TEST_F(Coverages, MismatchInThreeDumpsIsIncomplete) {
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(story.analysis.coverage().wants_another_snapshot());
    list({77});
  }
  EXPECT_FALSE(story.analysis.coverage().wants_another_snapshot());
  EXPECT_THAT(story.finish().incomplete_reasons,
              ElementsAre("RDMA netlink lists 1 PD on rxe0 that rdmasan never saw",
                          "rdmasan counts 1 PD on rxe0 that RDMA netlink does not list"));
}

TEST_F(Coverages, PassingMismatchesAndUnlistedKindsAreFine) {
  story.make(Resource::ah, "ib_core");
  story.make(Resource::srq, "ib_core", {}, trait::listed);
  list({pd, 77});
  list({pd, 78});
  EXPECT_FALSE(story.analysis.coverage().wants_another_snapshot());
  EXPECT_EQ(story.finish().verdict(), Verdict::clean);
}

TEST_F(Coverages, SessionWithoutAnEndIsIncomplete) {
  EXPECT_EQ(story.analysis.report().verdict(), Verdict::incomplete);
}

TEST_F(Coverages, LostEventsAreNeverClean) {
  story.out.emit(Lost{2, {}, "the ring was full"});
  EXPECT_THAT(story.finish().incomplete_reasons, ElementsAre("lost 2 events: the ring was full"));
}

TEST(Coverage, OlderObjectsAloneAreNoActivity) {
  Story story;
  story.make(Resource::pd, "ulp", {}, trait::preexisting);
  EXPECT_EQ(story.finish().verdict(), Verdict::not_observed);
}

TEST(Healing, NetlinkShowsWhatALossHasHiddenAndAnAdoptedObjectIsNoLeak) {
  Story story;
  const ObjectId kept = story.make(Resource::pd, "ulp", {}, trait::listed);
  const ObjectId gone = story.make(Resource::pd, "ulp", {}, trait::listed);
  story.out.emit(Lost{2, story.out.now(), "the buffer was full"});
  story.out.emit(NetlinkSnapshot{{{story.device, Resource::pd, {static_cast<std::uint32_t>(kept), 77}}}});
  const Coverage& coverage = story.analysis.coverage();
  EXPECT_THAT(coverage.vanished_objects(), testing::ElementsAre(gone));
  EXPECT_THAT(coverage.unseen_objects().at(0).numbers, testing::ElementsAre(77));
  story.release({kept, gone});
  story.make(Resource::pd, "ulp", {}, trait::listed | trait::preexisting);
  story.remove_device();
  EXPECT_THAT(summary(story.finish()), testing::IsEmpty());
}

}  // namespace
}  // namespace rdmasan
