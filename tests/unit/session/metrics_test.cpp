#include "output/metrics/metrics.hpp"

#include <gmock/gmock.h>

#include "story.hpp"

namespace rdmasan {
namespace {

TEST(Metrics, ReleaseLatencyRunsFromTheDisconnect) {
  Story story;
  for (const Time latency : {1s, 2s}) {
    const ObjectId cm_id = story.make(Resource::cm_id, "ulp");
    story.out.emit(CmStateChanged{cm_id, CmState::disconnected});
    story.pass(latency);
    story.release({cm_id});
  }
  Metrics metrics;
  Ledger ledger;
  for (const Event& event : story.events) {
    metrics.observe(event, ledger);
    ledger.apply(event);
  }
  const auto families = metrics.measure(ledger, {});
  const auto family =
      std::ranges::find(families, "rdmasan_release_latency_seconds", &prometheus::MetricFamily::name);
  ASSERT_NE(family, families.end());
  const prometheus::ClientMetric& metric = family->metric.at(0);
  EXPECT_EQ(metric.label.at(0).value, "ulp");
  EXPECT_EQ(metric.histogram.sample_sum, 3);
  std::vector<std::uint64_t> counts;
  counts.reserve(metric.histogram.bucket.size());
  for (const auto& bucket : metric.histogram.bucket) counts.push_back(bucket.cumulative_count);
  EXPECT_THAT(counts, testing::ElementsAre(0, 0, 0, 0, 0, 1, 2, 2, 2, 2, 2));
}

}  // namespace
}  // namespace rdmasan
