#include <gmock/gmock.h>

#include "base/failure.hpp"
#include "output/formats/formats.hpp"
#include "output/suppressions/known_findings.hpp"
#include "session/judge_traces.hpp"
#include "story.hpp"
#include "trace/reader.hpp"
#include "trace/rotating_writer.hpp"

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

// Writes a trace whose pieces end at the first chance, and ends a block after every so many events.
class Splitter : public EventSink {
 public:
  Splitter(const fs::path& path, std::size_t block_events, std::optional<std::size_t> kept = {})
      : writer_(path, {.piece_bytes = 1, .kept_pieces = kept}), block_events_(block_events) {}
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() override { writer_.flush(); }

  void accept(const Event& event) override {
    writer_.accept(event);
    if (++events_ % block_events_ == 0) writer_.flush();
  }

 private:
  trace::RotatingWriter writer_;
  std::size_t block_events_, events_ = 0;
};

struct SplitTrace : testing::Test {
  std::vector<fs::path> split(const Story& story, std::optional<std::size_t> kept = {}) const {
    {
      Splitter splitter(last, 1, kept);
      for (const Event& event : story.events) splitter.accept(event);
    }
    return find_traces({folder.path()});
  }
  static void reconnect(Story& story, int times) {
    for (int i = 0; i < times; ++i) {
      const auto link = story.connect("ulp");
      story.release({link.qp, link.cq, link.pd, link.cm_id});
    }
  }
  TemporaryFolder folder;
  fs::path last = folder.path() / "run.trace";
};

TEST_F(SplitTrace, PiecesTogetherGiveTheReportOfOneFile) {
  for (const char* name : {"format-1.trace", "qp-leak.trace", "backlog.trace"}) {
    const fs::path whole = fs::path(RDMASAN_SOURCE_DIR "/tests/fixtures") / name;
    const TemporaryFolder own;
    {
      Splitter splitter(own.path() / name, 3);
      trace::read(whole, splitter);
    }
    const std::vector<fs::path> pieces = find_traces({own.path()});
    EXPECT_GT(pieces.size(), 2) << name;
    for (const Format& format : all_formats)
      EXPECT_TRUE(format.render(judge_traces(pieces), {}) == format.render(judge_traces({whole}), {}))
          << name;
  }
}

TEST_F(SplitTrace, TheLastPieceAloneKnowsWhoMadeAnOldLeak) {
  Story story;
  story.make(Resource::pd, "leaker");
  reconnect(story, 20);
  story.remove_device();
  story.finish();
  ASSERT_GT(split(story).size(), 3);
  std::vector<Finding> found;
  for (const fs::path& piece : find_traces({folder.path()})) {
    const Report report = judge_traces({piece});
    found.insert(found.end(), report.findings.begin(), report.findings.end());
  }
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].owner, "leaker");
  EXPECT_EQ(found[0].stacks.at(0).stack.at(1).function, "make_pd");
  EXPECT_EQ(found[0].stacks.at(0).caption, "created");
}

TEST_F(SplitTrace, APieceOfACleanSessionHasNoFindingAndNoVerdict) {
  Story story;
  reconnect(story, 40);
  story.remove_device();
  story.finish();
  const std::vector<fs::path> pieces = split(story);
  EXPECT_EQ(judge_traces(pieces).verdict(), Verdict::clean);
  for (const fs::path& piece : pieces) {
    const Report report = judge_traces({piece});
    EXPECT_THAT(summary(report), testing::IsEmpty()) << piece;
    EXPECT_NE(report.verdict(), Verdict::clean) << piece;
  }
  fs::remove(last.string() + ".2");
  EXPECT_THAT(judge_traces(find_traces({folder.path()})).incomplete_reasons,
              testing::Contains(HasSubstr("the earlier pieces")));
}

TEST_F(SplitTrace, AReleaseThatAnEarlierPieceLostIsNoLeak) {
  Story story;
  story.make(Resource::pd, "ulp");
  story.out.emit(Lost{1, story.out.now(), "the buffer was full"});
  reconnect(story, 20);
  story.remove_device();
  story.finish();
  for (const fs::path& piece : split(story)) EXPECT_THAT(summary(judge_traces({piece})), testing::IsEmpty());
}

TEST_F(SplitTrace, OnlyItsOwnOldPiecesAreDeleted) {
  replace_file(last.string() + ".1", "an older file");
  Story story;
  reconnect(story, 40);
  EXPECT_EQ(split(story, 2).size(), 3);
  EXPECT_EQ(try_read_file(last.string() + ".1"), "an older file");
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
