#include <gmock/gmock.h>

#include "base/failure.hpp"
#include "cli/judge_traces.hpp"
#include "cli/since.hpp"
#include "known/known_findings.hpp"
#include "report/formats.hpp"
#include "story.hpp"
#include "trace/writer.hpp"

namespace rdmasan::cli {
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

TEST(Since, ReadsTheUsualWaysToSayATime) {
  ::setenv("TZ", "EST5", 1);
  const WallTime midnight = std::chrono::sys_days(std::chrono::year(2026) / 1 / 31) + 5h;
  const WallTime now = midnight + 12h;
  const std::map<std::string, Since> cases{{"10m", now - 10min},
                                           {"-1.5h", now - 90min},
                                           {"90", Time(90s)},
                                           {"+2m", Time(2min)},
                                           {"@60", WallTime(60s)},
                                           {"11:30", midnight + 690min},
                                           {"13:00", midnight - 11h},
                                           {"2026-01-31", midnight},
                                           {"2026-01-31 01:00:05", midnight + 1h + 5s},
                                           {"2026-01-31T06:00:00Z", midnight + 1h}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(parse_since(text, now), expected) << text;
  for (const char* text : {"", "m", "soon", "25:00", "nan", "10 parsecs", "--5"})
    EXPECT_THROW(parse_since(text, now), Failure) << text;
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
}  // namespace rdmasan::cli
