#include <gmock/gmock.h>

#include "story.hpp"

namespace rdmasan {
namespace {

TEST(RuleEntries, EachRunsSomewhereAndHasAnIdOfItsOwn) {
  std::set<std::string> ids;
  for (const RuleEntry* rule : all_rules()) {
    EXPECT_TRUE(rule->in_kernel != nullptr || rule->in_user != nullptr || !rule->elsewhere.empty())
        << rule->id;
    EXPECT_TRUE(ids.insert(rule->id).second) << rule->id;
  }
}

// A tie would let the order of the list decide which finding is the cause.
TEST(RuleEntries, NoTwoHaveTheSameBlameOrLikelihood) {
  std::set<int> blames;
  std::set<std::pair<Symptom, int>> likelihoods;
  for (const RuleEntry* rule : all_rules()) {
    EXPECT_TRUE(rule->blame == 0 || blames.insert(rule->blame).second) << rule->id;
    for (const auto& likelihood : rule->explains)
      EXPECT_TRUE(likelihoods.insert(likelihood).second) << rule->id;
  }
}

TEST(RuleEntries, ARuleRunsOnlyInItsOwnDomain) {
  const auto findings_in = [](Space space) {
    Story story(space);
    story.out.emit(Reinitialised{.device = story.device, .stack = story.site("ulp", "retry")});
    return summary(story.finish());
  };
  EXPECT_THAT(findings_in(Space::kernel), testing::ElementsAre("error double-init 1 rw_ctx ulp"));
  EXPECT_THAT(findings_in(Space::user), testing::IsEmpty());
}

}  // namespace
}  // namespace rdmasan
