#include <gmock/gmock.h>

#include "story.hpp"

namespace rdmasan {
namespace {

TEST(DestroyBusy, ReplacesTheLeakAndRemembersTheHolder) {
  Story story;
  const auto link = story.connect("ulp");
  story.out.emit(DestroyRefused{link.cq, story.site("ulp", "too_soon"), EBUSY});
  story.release({link.qp, link.pd, link.cm_id});
  story.remove_device();
  const Report report = story.finish();
  ASSERT_THAT(summary(report), testing::ElementsAre("error destroy-busy 1 cq ulp"));
  EXPECT_EQ(report.findings[0].stacks.at(2).stack.at(1).function, "make_qp");
  EXPECT_EQ(report.findings[0].hint, "release its 1 QP first");
}

TEST(DestroyBusy, HoldersAreThoseOfTheLastRefusal) {
  Story story;
  const ObjectId pd = story.make(Resource::pd, "ulp");
  const auto make_mr = [&] { return story.make(Resource::mr, "ulp", {pd}); };
  const ObjectId gone_before = make_mr(), gone_after = make_mr();
  story.out.emit(DestroyRefused{pd, {}, EBUSY});
  story.release({gone_before});
  const ObjectId between = make_mr();
  story.out.emit(DestroyRefused{pd, {}, EBUSY});
  story.release({gone_after, make_mr()});
  make_mr();
  std::vector<ObjectId> holders;
  const auto by_refusal = story.analysis.ledger().holders_of_refused();
  for (const Object* holder : by_refusal.at(pd)) holders.push_back(holder->id);
  EXPECT_THAT(holders, testing::UnorderedElementsAre(gone_after, between));
}

TEST(DestroyBusy, RetryThatSucceedsIsSilent) {
  Story story;
  const auto link = story.connect("ulp");
  story.out.emit(DestroyRefused{link.cq, {}, EBUSY});
  story.release({link.qp, link.cq, link.pd, link.cm_id});
  EXPECT_EQ(story.finish().verdict(), Verdict::clean);
}

}  // namespace
}  // namespace rdmasan
