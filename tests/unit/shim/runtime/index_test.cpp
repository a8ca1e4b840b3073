#include "shim/runtime/index.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <thread>

namespace rdmasan::shim {
namespace {

struct Entry : Node<Entry> {};

TEST(Index, AgreesWithAMapThroughInsertsErasesAndGrowth) {
  std::mt19937_64 random(1);
  Pool<Entry> pool;
  Index<Entry> index;
  std::map<std::uint64_t, Entry*> model;
  for (int step = 0; step < 30'000; ++step) {
    const std::uint64_t key = (random() % 5000 + 1) * 64;
    const auto known = model.find(key);
    ASSERT_EQ(index.find(key), known != model.end() ? known->second : nullptr) << "step " << step;
    if (known == model.end()) {
      ASSERT_TRUE(index.insert(model[key] = pool.take(), key));
    } else if (random() % 2 == 0) {
      index.erase(known->second);
      pool.give(known->second);
      model.erase(known);
    }
  }
  EXPECT_GT(model.size(), 2048);  // so the table has grown several times
  for (const auto& [key, entry] : model) EXPECT_EQ(index.search(key), entry);
}

TEST(Index, ReadersAlwaysFindStableKeysWhileAWriterMovesOthers) {
  constexpr std::uint64_t stable_keys = 200;
  std::mt19937_64 random(2);
  Pool<Entry> pool;
  Index<Entry> index;
  std::vector<std::pair<std::uint64_t, Entry*>> stable(stable_keys);
  for (auto& [key, entry] : stable) index.insert(entry = pool.take(), key = random());

  std::atomic<int> misses = 0, started = 0;
  const auto read = [&](const std::stop_token& stop) {
    ++started;
    do {
      for (const auto& [key, entry] : stable) misses += index.find(key) != entry ? 1 : 0;
    } while (!stop.stop_requested());
  };
  {
    const std::jthread first(read), second(read);
    while (started < 2) std::this_thread::yield();
    // Each round is larger than the last, so the table grows while erased nodes return in other chains.
    for (std::size_t size = 256; size <= 32'768; size *= 2) {
      std::vector<Entry*> passing(size);
      for (Entry*& entry : passing) index.insert(entry = pool.take(), random());
      for (Entry* entry : passing) {
        index.erase(entry);
        pool.give(entry);
      }
    }
  }
  EXPECT_EQ(misses, 0);
}

TEST(Pool, ReusesANodeWithoutItsKey) {
  Pool<Entry> pool;
  Entry* first = pool.take();
  first->key = 7;
  pool.give(first);
  EXPECT_EQ(pool.take(), first);
  EXPECT_EQ(first->key, 0);
  EXPECT_NE(pool.take(), first);
}

}  // namespace
}  // namespace rdmasan::shim
