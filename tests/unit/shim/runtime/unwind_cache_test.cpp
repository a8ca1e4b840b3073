#include "shim/runtime/unwind_cache.hpp"

#include <set>

#include "shim/fake_device.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

constexpr int enough_to_learn = 300;

// Returns what the cache recognises. On a miss, it tells the cache that unwinding gave `stack`.
[[gnu::noinline]] std::uint32_t ask_cache(std::uint64_t context, std::uint32_t stack) {
  UnwindCache* cache = UnwindCache::enter(word(__builtin_frame_address(0)), context);
  const std::uint32_t cached = cache->recognise();
  if (cached == 0) cache->note(stack);
  cache->leave();
  return cached;
}

[[gnu::noinline]] std::uint32_t ask_cache_often(std::uint64_t context, std::uint32_t stack, int times) {
  std::uint32_t cached = 0;
  for (int i = 0; i < times; ++i) cached = ask_cache(context, stack);
  return cached;
}

using Stacks = RingTest;

TEST_F(Stacks, CacheLearnsOnlyAStackThatRepeats) {
  EXPECT_EQ(ask_cache_often(1, 7, 10), 0);
  EXPECT_EQ(ask_cache_often(2, 7, enough_to_learn), 7);
}

TEST_F(Stacks, CacheMissesWhenOnlyAnOuterCallerDiffers) {
  ASSERT_EQ(ask_cache_often(3, 7, enough_to_learn), 7);
  EXPECT_EQ(ask_cache_often(3, 8, 1), 0);
}

TEST_F(Stacks, CacheMissesInAnotherContext) {
  std::vector<std::uint32_t> answers;
  for (const auto& [context, times] : {std::pair{4, enough_to_learn}, {4, 1}, {5, 1}})
    answers.push_back(ask_cache_often(context, 7, times));
  EXPECT_THAT(answers, testing::ElementsAre(7, 7, 0));
}

TEST_F(Stacks, CacheEntryHasOneUserAtATime) {
  UnwindCache* cache = UnwindCache::enter(64, 6);
  ASSERT_NE(cache, nullptr);
  EXPECT_EQ(UnwindCache::enter(64, 6), nullptr);
  cache->leave();
}

TEST_F(Stacks, EachIsSentOnceUntilADlclose) {
  // A thread's first stacks are read by another unwinder.
  for (int i = 0; i < enough_to_learn; ++i) current_stack(Api::ibv_dereg_mr_);
  take<StackRecord>();
  std::set<std::uint32_t> ids;
  for (int i = 0; i < 2 * enough_to_learn; ++i) {
    if (i == enough_to_learn) forget_stacks();
    ids.insert(current_stack(Api::ibv_reg_mr_));
    ids.insert(current_stack(Api::ibv_reg_mr_));
  }
  // The test is linked with the shim, so all its frames are left out, and the two stacks have the same
  // content.
  ASSERT_EQ(ids.size(), 1);
  const std::vector<StackRecord> sent = take<StackRecord>();
  EXPECT_EQ(sent.size(), 4);
  for (const StackRecord& record : sent) EXPECT_EQ(record.id, *ids.begin());
}

}  // namespace
}  // namespace rdmasan::shim
