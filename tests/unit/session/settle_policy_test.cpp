#include "session/settle_policy.hpp"

#include <gtest/gtest.h>

namespace rdmasan {
namespace {

using namespace std::chrono_literals;

constexpr SettlePolicy policy{.began = 10s, .limit = 30s};

TEST(Settling, WithNothingAliveItWaitsOnlyForAShortQuiet) {
  EXPECT_TRUE(policy.has_settled(Wait::no_longer, 5s, 10s));
  EXPECT_FALSE(policy.has_settled(Wait::no_longer, 9900ms, 10199ms));
  EXPECT_TRUE(policy.has_settled(Wait::no_longer, 9900ms, 10200ms));
}

TEST(Settling, WithObjectsAliveTheQuietCountsFromTheStartOfTheWait) {
  EXPECT_FALSE(policy.has_settled(Wait::until_quiet, 1s, 11999ms));
  EXPECT_TRUE(policy.has_settled(Wait::until_quiet, 1s, 12s));
}

TEST(Settling, EachChangeRestartsTheQuiet) {
  EXPECT_FALSE(policy.has_settled(Wait::until_quiet, 15s, 16999ms));
  EXPECT_TRUE(policy.has_settled(Wait::until_quiet, 15s, 17s));
}

TEST(Settling, APossibleLeakGetsAllTheTimeAllowed) {
  EXPECT_FALSE(policy.has_settled(Wait::as_long_as_allowed, 1s, 39s));
  EXPECT_TRUE(policy.has_time_left(39999ms));
  EXPECT_FALSE(policy.has_time_left(40s));
}

TEST(Settling, ALimitOfZeroMeansNoWait) { EXPECT_FALSE((SettlePolicy{10s, 0s}.has_time_left(10s))); }

TEST(Settling, OnlyAWaitBeyondTheUsualQuietIsAnnounced) {
  EXPECT_FALSE(policy.is_worth_announcing(12s));
  EXPECT_TRUE(policy.is_worth_announcing(12001ms));
}

}  // namespace
}  // namespace rdmasan
