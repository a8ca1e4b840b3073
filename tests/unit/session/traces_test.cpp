#include <gmock/gmock.h>

#include "base/failure.hpp"
#include "output/formats/formats.hpp"
#include "output/suppressions/known_findings.hpp"
#include "session/judge_traces.hpp"
#include "story.hpp"
#include "trace/writer.hpp"

namespace rdmasan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Cluster : testing::Test {
  void add_rank(int rank, const std::vector<Resource>& leaks, bool ends = true) {
    Story story(Space::kernel, {"app"}, {.rank = rank, .ranks = 6});
    ObjectId parent{};
    for (const Resource resource : leaks) parent = story.make(resource, "app", {parent});
    story.remove_device();
    if (ends) story.finish();
    trace::Writer writer(traces.emplace_back(folder.path() / std::to_string(rank)));
    for (const Event& event : story.events) writer.accept(event);
    writer.flush();
  }
  TemporaryFolder folder;
  std::vector<fs::path> traces;
};

TEST_F(Cluster, OneFindingForManyRanksAndTheAbsentAreNamed) {
  add_rank(3, {Resource::pd, Resource::mr});
  add_rank(0, {Resource::pd, Resource::mr});
  add_rank(1, {Resource::mr});
  add_rank(2, {}, false);
  const Report report = judge_traces(traces);
  EXPECT_THAT(summary(report), ElementsAre("error leak 3 mr app", "error leak 2 pd app"));
  EXPECT_EQ(report.findings[1].caused_by, 1);
  EXPECT_THAT(headline(report.findings[0]), HasSubstr("(ranks 0-1, 3; 3 in all)"));
  EXPECT_THAT(report.job->killed, ElementsAre(2));
  EXPECT_THAT(report.incomplete_reasons, ElementsAre(HasSubstr("rank 2: the session has no end"),
                                                     HasSubstr("ranks 4-5 of 6 is missing")));
}

// Every later release must take this baseline, and give the trace's findings the same fingerprints.
TEST(Fixtures, BaselineOneCoversTraceOne) {
  const fs::path fixtures = RDMASAN_SOURCE_DIR "/tests/fixtures";
  Report report = judge_traces({fixtures / "format-1.trace"});
  KnownFindings({}, {fixtures / "baseline-1.json"}).apply(report);
  EXPECT_EQ(report.suppressions.at(0).hits, 2);
  EXPECT_EQ(report.verdict(), Verdict::clean);
}

}  // namespace
}  // namespace rdmasan
