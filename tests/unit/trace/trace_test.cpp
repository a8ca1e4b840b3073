#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <sys/stat.h>

#include "base/failure.hpp"
#include "recorder.hpp"
#include "story.hpp"
#include "trace/format.hpp"
#include "trace/reader.hpp"
#include "trace/writer.hpp"

namespace rdmasan {
namespace {

struct Traces : testing::Test {
  Traces() {
    trace::Writer writer(path);
    for (int block = 0; block < 3; ++block) {
      const std::size_t written = block == 0 ? 0 : story.events.size();
      story.release({story.connect("ulp").qp});
      if (block == 2) story.finish();
      for (std::size_t i = written; i < story.events.size(); ++i) writer.accept(story.events[i]);
      writer.flush();
      events_by_size[fs::file_size(path)] = story.events.size();
    }
    bytes = read_file(path);
  }

  std::vector<Event> read(const std::string& contents) const {
    replace_file(path, contents);
    Recorder recorder;
    trace::read(path, recorder);
    return recorder.events;
  }

  void expect_refusal(const std::string& contents, const std::string& words) const {
    EXPECT_THAT([&] { read(contents); }, testing::ThrowsMessage<Failure>(testing::HasSubstr(words)));
  }

  TemporaryFolder folder;
  fs::path path = folder.path() / "trace";
  Story story;
  std::map<std::size_t, std::size_t> events_by_size{{0, 0}};
  std::string bytes;
};

TEST_F(Traces, ReplayGivesTheSameFindings) {
  Analysis replay;
  trace::read(path, replay);
  EXPECT_EQ(summary(replay.report()), summary(story.analysis.report()));
  EXPECT_EQ(replay.report().findings.at(0).details, story.analysis.report().findings.at(0).details);
}

TEST_F(Traces, CutAtAnyByteGivesEveryWholeBlock) {
  for (std::size_t size = 0; size <= bytes.size(); ++size) {
    ASSERT_EQ(read(bytes.substr(0, size)).size(), std::prev(events_by_size.upper_bound(size))->second)
        << size;
  }
}

TEST_F(Traces, DamageIsRefusedOrHarmless) {
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 0x24;
    try {
      ASSERT_EQ(encoded(read(damaged)), encoded(story.events)) << at;
    } catch (const Failure& failure) {
      EXPECT_FALSE(failure.remedy().empty());
    }
  }
}

TEST_F(Traces, OtherFilesAndNewerVersionsAreRefused) {
  expect_refusal("{\"schema\": 1}", "not an rdmasan trace");
  bytes[trace::magic.size()] = trace::format_version + 1;
  expect_refusal(bytes, "reads up to");
}

TEST_F(Traces, OnlyItsOwnerCanReadIt) {
  ::chmod(path.c_str(), 0666);
  const trace::Writer writer(path);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

// Recorded from `lab --bug rds-undrained`. Every later release must open it.
TEST(Fixtures, FormatOneOpensWhole) {
  Analysis replay;
  trace::read(RDMASAN_SOURCE_DIR "/tests/fixtures/format-1.trace", replay);
  EXPECT_THAT(replay.report().incomplete_reasons, testing::IsEmpty());
  EXPECT_THAT(summary(replay.report()), testing::ElementsAre("error stuck-teardown 1 qp rds_rdma",
                                                             "warning undrained-qp 1 qp rds_rdma"));
}

TEST(Codec, AnyValuesComeBack) {
  EXPECT_TRUE(
      rc::check([](std::uint64_t bytes, std::uint32_t id, std::int32_t error, const std::string& text) {
        const Created created{
            .object = ObjectId{id}, .bytes = bytes, .parents = {ObjectId::none, ObjectId{bytes}}};
        std::string block;
        trace::Encoder encoder;
        encoder.append({5us, created}, block);
        encoder.append({7us, DestroyRefused{ObjectId{id / 2}, StackId{id}, error}}, block);
        encoder.append({7us, NameDefined{text}}, block);
        Recorder back;
        RC_ASSERT(trace::Decoder().decode(block, back));
        const auto& refused = std::get<DestroyRefused>(back.events.at(1).what);
        const bool same =
            Created::fields(std::get<Created>(back.events[0].what)) == Created::fields(created) &&
            refused.object == ObjectId{id / 2} && refused.error == error && back.events.at(2).time == 7us;
        RC_ASSERT(same);
        RC_ASSERT(std::get<NameDefined>(back.events[2].what).text == text);
      }));
}

TEST(Codec, FieldsThatAnOlderWriterLackedKeepTheirDefaults) {
  const char type = 14;  // Released
  Recorder back;
  ASSERT_TRUE(trace::Decoder().decode(std::string{type, 0, 1, 7}, back));
  EXPECT_EQ(std::get<Released>(back.events.at(0).what).object, ObjectId{3});
  EXPECT_EQ(std::get<Released>(back.events[0].what).stack, StackId::none);
}

}  // namespace
}  // namespace rdmasan
