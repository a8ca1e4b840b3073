// What real adapters, their hosts and their test suites do, and Soft-RoCE in the lab does not.
#include <gmock/gmock.h>

#include "output/formats/formats.hpp"
#include "story.hpp"

namespace rdmasan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Each of `objects` destroys leaves four blocks behind, on a device with eight completion vectors.
std::vector<std::string> with_survivors(Resource resource, std::uint64_t objects, const std::string& module,
                                        bool is_removed) {
  Story story;
  story.out.emit(DeviceDescribed{.device = story.device, .completion_vectors = 8});
  for (std::uint64_t i = 0; i < objects; ++i) story.release({story.make(resource, "ulp")});
  if (is_removed) story.remove_device();
  const SurvivingMemory memory{story.out.stack({{"__kmalloc", "vmlinux"}, {"create", module}}),
                               resource,
                               story.site("ulp", fmt::format("make_{}", info(resource).id)),
                               story.device,
                               4 * objects,
                               64};
  story.out.emit(MemorySnapshot{.sites = {memory}, .taken = 6s, .objects = {objects}});
  return summary(story.finish());
}

TEST(DriverCaches, AreALeakOnlyBeyondTheVectorsOrTheDevice) {
  EXPECT_THAT(with_survivors(Resource::cq, 8, "rdma_rxe", false),
              ElementsAre("note driver-memory-leak 32 cq rdma_rxe"));
  EXPECT_THAT(with_survivors(Resource::mr, 8, "rdma_rxe", false),
              ElementsAre("warning driver-memory-leak 32 mr rdma_rxe"));
  EXPECT_THAT(with_survivors(Resource::cq, 9, "rdma_rxe", false),
              ElementsAre("error driver-memory-leak 36 cq rdma_rxe"));
  EXPECT_THAT(with_survivors(Resource::cq, 8, "rdma_rxe", true),
              ElementsAre("error driver-memory-leak 32 cq rdma_rxe"));
  EXPECT_THAT(with_survivors(Resource::cq, 8, "nic_core", true),
              ElementsAre("note driver-memory-leak 32 cq nic_core"));
}

TEST(BackgroundTraffic, IsANoteUntilItOutlivesItsDevice) {
  for (const bool is_removed : {false, true}) {
    Story story;
    story.make(Resource::ah, "ib_ipoib");
    if (is_removed) story.remove_device();
    EXPECT_THAT(summary(story.finish()),
                ElementsAre(is_removed ? "error leak 1 ah ib_ipoib" : "note still-live 1 ah ib_ipoib"));
  }
}

TEST(DriverQps, MayOrMayNotBeListedByNetlink) {
  for (const int listed : {0, 1, 2}) {
    Story story;
    const auto number = static_cast<std::uint32_t>(story.make(Resource::qp, "rdma_rxe"));
    KindSnapshot qps{story.device, Resource::qp};
    for (int i = 0; i < listed; ++i) qps.numbers.push_back(number + i);
    for (int round = 0; round < snapshot_rounds; ++round) story.out.emit(NetlinkSnapshot{{qps}});
    EXPECT_EQ(story.finish().verdict(), listed == 2 ? Verdict::incomplete : Verdict::clean);
  }
}

TEST(ProcessesOnly, GiveNoVerdictUnderWatch) {
  for (const bool has_kernel_user : {false, true}) {
    Story story;
    story.release({story.make(Resource::pd, "app", {}, trait::of_process)});
    if (has_kernel_user) story.release({story.make(Resource::pd, "ulp")});
    EXPECT_EQ(story.finish().verdict(), has_kernel_user ? Verdict::clean : Verdict::not_observed);
  }
}

TEST(SkippedKprobe, IsMentionedOnlyWhereItWithholdsAFinding) {
  for (const std::uint64_t polled : {1, 2}) {
    Story story;
    const ObjectId qp = story.make(Resource::qp, "ulp");
    story.out.emit(QueueCounted{.qp = qp, .sends = {2, polled}, .signaled = 2, .sends_exact = false});
    story.release({qp});
    const Report report = story.finish();
    EXPECT_THAT(report.findings, IsEmpty());
    EXPECT_EQ(report.observed.unchecked.size(), 2 - polled);
  }
}

TEST(TestMarkers, ALeakNamesEachTestThatMadeItsObjects) {
  Story story;
  for (const char* test : {"nvme/001", "nvme/002", "nvme/003", "nvme/004"}) {
    story.pass(1s);
    story.out.emit(TestBegan{test, story.out.now()});
    if (test[7] % 2 == 1) story.make(Resource::pd, "ulp");
  }
  story.out.emit(KernelMessage{"[ 9.000000] BUG: KASAN: use-after-free in work+0x1/0x10 [other]"});
  story.remove_device();
  const Report report = story.finish();
  ASSERT_EQ(report.findings.size(), 2);
  EXPECT_THAT(report.findings[0].tests, ElementsAre("nvme/001", "nvme/003"));
  EXPECT_THAT(report.findings[1].tests, ElementsAre("nvme/004"));
  EXPECT_THAT(junit_report(report, {}), HasSubstr("name=\"nvme/001 and nvme/003: pd of ulp"));
  EXPECT_THAT(text_report(report, {}), HasSubstr("on rxe0 (in nvme/001 and nvme/003)\n"));
}

}  // namespace
}  // namespace rdmasan
