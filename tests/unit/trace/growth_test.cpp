// The numbers that traces store, and hand-built traces as a later release might write them.
#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <zstd.h>

#include "base/failure.hpp"
#include "recorder.hpp"
#include "story.hpp"
#include "trace/format.hpp"
#include "trace/reader.hpp"

namespace rdmasan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string varints(const std::vector<std::uint64_t>& numbers) {
  std::string bytes;
  for (std::uint64_t number : numbers) {
    for (; number >= 128; number /= 128) bytes += static_cast<char>(128 + number % 128);
    bytes += static_cast<char>(number);
  }
  return bytes;
}

std::string raw_record(std::uint64_t type, const std::vector<std::uint64_t>& fields,
                       std::uint64_t elapsed = 0) {
  return varints({type, elapsed, varints(fields).size()}) + varints(fields);
}

std::vector<Event> decoded(const std::string& block) {
  Recorder recorder;
  EXPECT_TRUE(trace::Decoder().decode(block, recorder));
  return recorder.events;
}

template <class... Payloads>
std::vector<int> type_numbers() {
  return {encoded({{.what = Payloads{}}})[0]...};
}

TEST(WireNumbers, EventTypesNeverChange) {
  const std::vector<int> numbers =
      type_numbers<Tick, SessionStarted, CommandEnded, Settled, SessionEnded, NameDefined, StackDefined,
                   DeviceDescribed, DeviceFreed, ModuleLoaded, ModuleUnloaded, Created, Bound, CmStateChanged,
                   Released, DestroyRefused, CallEntered, CallReturned, WorkersSampled, NetlinkSnapshot, Lost,
                   Unchecked, SettlingBegan, ProcessStarted, ProcessEnded, CreateFailed, HandleMisused,
                   Bypassed, QueueCounted, Reinitialised, MemorySnapshot, AnomalySeen, FallibleCall,
                   KernelMessage, TrialBegan>();
  for (int i = 0; i < std::ssize(numbers); ++i) EXPECT_EQ(numbers[i], i);
  EXPECT_TRUE(encoded({{.what = TestBegan{}}}).starts_with(varints({1000})));
}

// This fails if two rows of the codec's table share a number.
TEST(WireNumbers, EveryEventComesBackAsItsOwnType) {
  const auto events = []<std::size_t... i>(std::index_sequence<i...>) {
    return std::vector<Event>{{.what = EventPayload(std::in_place_index<i>)}...};
  }
  (std::make_index_sequence<std::variant_size_v<EventPayload>>());
  const std::vector<Event> back = decoded(encoded(events));
  ASSERT_EQ(back.size(), events.size());
  for (std::size_t i = 0; i < back.size(); ++i) EXPECT_EQ(back[i].what.index(), i);
}

// An enumerator that is inserted anywhere but at the end moves the one that is named here.
TEST(WireNumbers, EnumeratorsNeverMove) {
  const auto numbers = [](auto... values) { return std::vector{static_cast<int>(values)...}; };
  EXPECT_THAT(numbers(Space::user, SessionEnd::interrupted, CmState::disconnected, Call::wait_for_acks,
                      ProcessEnd::execed, Misuse::inherited, EventKind::cm, Anomaly::first_error,
                      Resource::memory, Resource::comp_cntr),
              ElementsAre(1, 2, 3, 5, 2, 3, 2, 17, 29, 37));
}

// These structs have no length of their own in a record, so an older reader could not skip a new field.
TEST(WireNumbers, StructsInsideAnEventNeverGrow) {
  const auto sizes = [](auto... values) {
    return std::vector{std::tuple_size_v<decltype(values.fields(values))>...};
  };
  EXPECT_THAT(sizes(Frame{}, FrameOrigin{}, TaskSample{}, KindSnapshot{}, WorkCounts{}, SurvivingMemory{},
                    AddressRange{}, ModuleBlocks{}),
              ElementsAre(6, 3, 3, 3, 3, 7, 2, 12));
}

TEST(WireNumbers, TheExampleInTheDocsIsRight) {
  const std::string block =
      encoded({{0us, Released{ObjectId{5}}}, {200us, Released{ObjectId{7}, StackId{3}}}});
  EXPECT_EQ(block.substr(5), "\x0e\xc8\x01\x02\x05\x03");
}

TEST(NewerRecords, UnknownTypesAndFieldsDisturbNoOtherEvent) {
  EXPECT_TRUE(rc::check([](std::uint16_t type, const std::vector<std::uint64_t>& fields,
                           std::uint32_t elapsed) {
    std::vector<std::uint64_t> longer{11, 9};  // object 5, stack 9
    longer.insert(longer.end(), fields.begin(), fields.end());
    const std::string block = raw_record(14, longer) +
                              raw_record(trace::first_additive_type + 500 + type, fields, elapsed) +
                              raw_record(14, {5, 3}, 1);
    RC_ASSERT(encoded(decoded(block)) == encoded({{0us, Released{ObjectId{5}, StackId{9}}},
                                                  {Time(elapsed) + 1us, Released{ObjectId{7}, StackId{3}}}}));
  }));
}

TEST(NewerRecords, ASkippedObjectStillMovesTheObjectId) {
  const auto events =
      decoded(raw_record(11, {11, 200}) + raw_record(11, {3, 3}));  // object 5 of kind 200, then a PD
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(std::get<Created>(events[0].what).object, ObjectId{6});
}

TEST(NewerRecords, TheLastKnownValueIsKeptAndTheNextIsSkipped) {
  EXPECT_EQ(decoded(raw_record(11, {3, resource_count - 1})).size(), 1);
  EXPECT_EQ(decoded(raw_record(11, {3, resource_count})).size(), 0);
  EXPECT_EQ(decoded(raw_record(11, {3, 256 + 3})).size(), 0);
}

TEST(NewerRecords, OnlyTheUnknownItemsOfASnapshotAreSkipped) {
  const auto events =
      decoded(raw_record(19, {3, /* PD 7 */ 1, 3, 1, 7, /* kind 200 */ 1, 200, 1, 8, /* no CQ */ 1, 4, 0}));
  EXPECT_THAT(std::get<NetlinkSnapshot>(events.at(0).what).kinds,
              ElementsAre(testing::Field(&KindSnapshot::resource, Resource::pd),
                          testing::Field(&KindSnapshot::resource, Resource::cq)));
}

TEST(NewerRecords, ASeventhParentIsLeftOut) {
  const auto events = decoded(
      raw_record(11, {21, 6, 0, 0, 0, 0, 0, 0, 0, /* parents */ 7, 1, 2, 3, 4, 5, 6, 7, /* process */ 9}));
  EXPECT_EQ(std::get<Created>(events.at(0).what).parents[5], ObjectId{6});
  EXPECT_EQ(std::get<Created>(events[0].what).process, ProcessId{9});
}

TEST(NewerRecords, MalformedOnesAreStillRefused) {
  for (const std::string& block : {varints({900, 0, 5, 1}),       // the record is longer than its block
                                   varints({900, ~0ULL, 0}),      // its time is impossible
                                   varints({14, 0, 1}) + "\x80",  // it ends inside a number
                                   raw_record(5, {9, 'a'}),       // its text is longer than the record
                                   raw_record(19, {2, 1, 200, 0, 1})}) {  // its list ends inside an item
    Recorder recorder;
    EXPECT_FALSE(trace::Decoder().decode(block, recorder)) << testing::PrintToString(block);
  }
}

// In this kernel session a PD is made, then come the newer records, and then the device is removed.
struct NewerTraces : testing::Test {
  void write(const std::string& newer, bool releases_pd) {
    Story story;
    const ObjectId pd = story.make(Resource::pd, "ulp");
    const std::size_t middle = encoded(story.events).size();
    story.pass(1s);
    if (releases_pd) story.release({pd});
    story.remove_device();
    story.finish();
    const std::string block = encoded(story.events).insert(middle, newer);
    std::string frame(ZSTD_compressBound(block.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), block.data(), block.size(), 1));
    const auto size = static_cast<std::uint32_t>(frame.size());
    const std::array words{trace::format_version, size, ~size};
    replace_file(
        path, std::string(trace::magic).append(reinterpret_cast<const char*>(&words), sizeof words) + frame);
  }
  Report judge(const std::string& newer, bool releases_pd) {
    write(newer, releases_pd);
    Analysis analysis;
    trace::read(path, analysis);
    return analysis.report();
  }
  Report tidy(const std::string& newer) { return judge(newer, true); }
  Report leaky(const std::string& newer) { return judge(newer, false); }

  TemporaryFolder folder;
  fs::path path = folder.path() / "trace";
};

TEST_F(NewerTraces, EachKindIsNamedOnceWithItsCount) {
  const std::string newer =
      raw_record(1900, {1}) + raw_record(11, {0, 200}) + raw_record(1900, {}) + raw_record(1901, {});
  EXPECT_THAT(
      tidy(newer).observed.unchecked,
      ElementsAre("1 record of type 1901, 1 record with resource kind 200 and 2 records of type 1900 in the "
                  "trace; read it with a newer rdmasan"));
}

TEST_F(NewerTraces, NewFieldsAreNamedAndChangeNoVerdict) {
  const std::string newer = raw_record(0, {1, 2}) + raw_record(0, {3});
  EXPECT_THAT(tidy(newer).observed.unchecked, ElementsAre(HasSubstr("added to 2 records of type 0")));
  EXPECT_EQ(tidy(newer).verdict(), Verdict::clean);
  EXPECT_THAT(summary(leaky(newer)), ElementsAre("error leak 1 pd ulp"));
}

TEST_F(NewerTraces, WhatCouldShowABugWithholdsCleanAndLeavesErrors) {
  const std::string unknown_kind = raw_record(11, {0, 200}), unknown_misuse = raw_record(26, {1, 200}),
                    unknown_anomaly = raw_record(31, {1, 200});
  for (const std::string& newer : {raw_record(1900, {1}), unknown_kind, unknown_misuse, unknown_anomaly}) {
    EXPECT_EQ(tidy(newer).verdict(), Verdict::incomplete);
    EXPECT_THAT(summary(leaky(newer)), ElementsAre("error leak 1 pd ulp"));
  }
}

TEST_F(NewerTraces, WhatCouldDisproveALeakWithholdsBothCleanAndTheError) {
  const std::string unknown_cm_state = raw_record(13, {0, 200}), unknown_call = raw_record(16, {1, 200}),
                    unknown_trait = raw_record(11, {0, 3, 1 << 15});
  for (const std::string& newer : {raw_record(900, {1}), unknown_cm_state, unknown_call, unknown_trait}) {
    EXPECT_EQ(tidy(newer).verdict(), Verdict::incomplete);
    const Report report = leaky(newer + newer);
    EXPECT_THAT(report.findings, IsEmpty());
    EXPECT_THAT(report.incomplete_reasons, ElementsAre(HasSubstr("lost 2 events"), HasSubstr("2 records")));
  }
}

TEST_F(NewerTraces, ASessionOfAnUnknownSpaceIsNotJudged) {
  Analysis analysis;
  Story story;
  story.pass(1s);
  story.make(Resource::pd, "ulp");
  story.remove_device();
  ASSERT_THAT(summary(story.finish()), ElementsAre("error leak 1 pd ulp"));
  story.events.erase(story.events.begin());
  ASSERT_TRUE(trace::Decoder().decode(raw_record(1, {200}) + encoded(story.events), analysis));
  EXPECT_EQ(analysis.report().verdict(), Verdict::incomplete);
}

TEST_F(NewerTraces, WhatWasSkippedBeforeDamageIsStillNamed) {
  write(raw_record(1900, {}) + raw_record(5, {9}), true);
  Analysis analysis;
  EXPECT_THAT([&] { trace::read(path, analysis); }, testing::ThrowsMessage<Failure>(HasSubstr("damaged")));
  EXPECT_THAT(analysis.report().observed.unchecked, ElementsAre(HasSubstr("1 record of type 1900")));
}

}  // namespace
}  // namespace rdmasan
