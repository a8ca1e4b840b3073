#include "lab/kernels/cache.hpp"

#include <atomic>
#include <thread>

#include "lab/failures.hpp"

namespace rdmasan::lab {
namespace {

using namespace std::chrono_literals;

class CacheTest : public testing::Test {
 protected:
  TemporaryFolder folder;
  Cache cache{folder.path()};
};

TEST_F(CacheTest, ConcurrentUsersFillAnEntryOnce) {
  std::atomic<int> fills = 0;
  const auto use = [&] {
    const fs::path entry = cache.entry("e", [&](const fs::path& draft) {
      ++fills;
      std::this_thread::sleep_for(50ms);
      replace_file(draft / "f", "whole");
    });
    EXPECT_EQ(read_file(entry / "f"), "whole");
  };
  { const std::jthread first(use), second(use); }
  EXPECT_EQ(fills, 1);
}

TEST_F(CacheTest, AFailedOrKilledFillLeavesNothing) {
  EXPECT_THROW(cache.entry("e", [](const fs::path&) { throw Failure("no", ""); }), Failure);
  EXPECT_FALSE(cache.has("e"));
  fs::create_directories(folder.path() / "e.part/stale");
  EXPECT_TRUE(fs::is_empty(cache.entry("e", [](const fs::path&) {})));
}

TEST_F(CacheTest, DropsOnlyOldEntriesOfOneKind) {
  const auto nothing = [](const fs::path&) {};
  for (const char* name : {"m-old", "m-used", "kernel"}) {
    fs::last_write_time(cache.entry(name, nothing), fs::file_time_type::clock::now() - 48h);
  }
  cache.entry("m-used", nothing);
  cache.drop_unused("m-", 24h);
  EXPECT_FALSE(cache.has("m-old"));
  EXPECT_TRUE(cache.has("m-used"));
  EXPECT_TRUE(cache.has("kernel"));
}

TEST(Digest, DependsOnWhereThePartsEnd) { EXPECT_NE(digest({"ab", "c"}), digest({"a", "bc"})); }

}  // namespace
}  // namespace rdmasan::lab
