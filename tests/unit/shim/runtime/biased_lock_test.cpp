#include "shim/runtime/biased_lock.hpp"

#include <gtest/gtest.h>

#include <thread>

namespace rdmasan::shim {
namespace {

void pass_through(BiasedLock& lock) { const std::lock_guard locked(lock); }

TEST(BiasedLock, FavoursItsFirstThreadUntilASecondTakesIt) {
  BiasedLock lock;
  EXPECT_FALSE(lock.try_enter());
  pass_through(lock);
  if (!lock.try_enter()) GTEST_SKIP() << "this kernel forbids membarrier, so no lock is biased";
  lock.leave();

  std::jthread([&] {
    EXPECT_FALSE(lock.try_enter());
    pass_through(lock);
    EXPECT_FALSE(lock.try_enter());
  }).join();
  EXPECT_FALSE(lock.try_enter());
}

TEST(BiasedLock, RevocationWaitsForTheOwnerToLeave) {
  BiasedLock lock;
  pass_through(lock);
  lock.lock();
  std::atomic<bool> is_coming = false, has_entered = false;
  std::jthread other([&] {
    is_coming = true;
    const std::lock_guard locked(lock);
    has_entered = true;
  });
  while (!is_coming) std::this_thread::yield();
  for (int turn = 0; turn < 20; ++turn) std::this_thread::yield();
  EXPECT_FALSE(has_entered);
  lock.unlock();
  other.join();
  EXPECT_TRUE(has_entered);
}

TEST(BiasedLock, ExcludesThreadsAcrossARevocation) {
  constexpr int threads = 3, steps = 2000;
  for (int round = 0; round < 10; ++round) {
    BiasedLock lock;
    int count = 0;
    const auto add = [&] {
      for (int step = 0; step < steps; ++step) {
        const std::lock_guard locked(lock);
        const int before = count;
        if (step == steps / 2) std::this_thread::yield();  // invites the others in, even on one core
        count = before + 1;
      }
    };
    std::array<std::jthread, threads> adders;
    for (std::jthread& adder : adders) adder = std::jthread(add);
    for (std::jthread& adder : adders) adder.join();
    ASSERT_EQ(count, threads * steps);
  }
}

}  // namespace
}  // namespace rdmasan::shim
