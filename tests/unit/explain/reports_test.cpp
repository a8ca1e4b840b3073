#include <gmock/gmock.h>

#include "logs.hpp"
#include "story.hpp"

namespace rdmasan::explain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Reports, OneRemovalIsOneIncident) {
  const Report report = explained(fixture("rpcrdma-pd.txt"));
  ASSERT_THAT(brief(report),
              ElementsAre("error log-restrack unknown - 1", "error log-warning unknown rdma_rxe 2"));
  EXPECT_EQ(report.findings[1].caused_by, 1);
  EXPECT_THAT(report.findings[0].hint, HasSubstr("look at rpcrdma"));
}

// The counts are those of the log's own WARNING lines. The tests of damage take this result as their
// reference.
TEST(Reports, ALeakedQpSetsOffFourKindsOfReport) {
  EXPECT_THAT(told(fixture("nvmet-qp-leak.txt")),
              ElementsAre("error log-restrack unknown - 3", "error log-warning cq - 1",
                          "error log-warning unknown rdma_rxe 4", "error log-warning gid - 1"));
}

TEST(Reports, SaysWhyThereIsNoLog) {
  const auto reason = [](std::string_view bytes) { return explained(bytes).not_observed.value_or(""); };
  EXPECT_THAT(reason(""), HasSubstr("is empty"));
  EXPECT_THAT(reason(std::string(100, '\1')), HasSubstr("is binary"));
  EXPECT_THAT(reason("\x28\xb5\x2f\xfd"), HasSubstr("cut short"));
  EXPECT_THAT(reason("\x1f\x8b\x08"), HasSubstr("cut short"));
  EXPECT_THAT(reason("It hangs in ib_drain_qp+0x10/0x20 [ib_core], I think.\n"),
              HasSubstr("no kernel log lines"));
  EXPECT_EQ(explained(fixture("healthy.txt")).verdict(), Verdict::clean);
}

TEST(Reports, StaleFramesAndTheModuleListBlameNobody) {
  EXPECT_THAT(told("WARNING: CPU: 0 PID: 1 at fs/inode.c:1 iput+0x1/0x2\nModules linked in: ib_core rdma_cm\n"
                   "Call Trace:\n ? ib_free_cq+0x1/0x2 [ib_core]\n dput+0x1/0x2\n"),
              ElementsAre("note log-warning other - 1"));
}

TEST(Reports, LookalikesAreNotRdma) {
  EXPECT_THAT(told("a: page allocation failure: order:4, mode:0\nCall Trace:\n cma_alloc+0x1/0x2\n"
                   " mlx5e_open+0x1/0x2 [mlx5_core]\n"),
              ElementsAre("note log-oom unknown mlx5_core 1"));
}

TEST(Reports, AnIdleThreadIsNotHung) {
  EXPECT_THAT(told("[<0>] ib_uverbs_event_read+0x1/0x2 [ib_uverbs]\n[<0>] vfs_read+0x1/0x2\n"), IsEmpty());
}

TEST(Reports, WhatIsCutShortIsNotClean) {
  EXPECT_EQ(explained("[ 1.000000] INFO: task a:1 blocked for more than 120 seconds.\n").verdict(),
            Verdict::incomplete);
  EXPECT_EQ(explained("[ 1.000000] kmemleak: 2 new suspected memory leaks (see\n").verdict(),
            Verdict::incomplete);
}

TEST(Reports, AFloodOfWarningsLeavesRoomForAnError) {
  std::string log;
  for (int i = 0; i < 600; ++i) {
    log += fmt::format(
        "WARNING: CPU: 0 PID: 1 at a.c:1 rxe_check{}+0x1/0x2 [rdma_rxe]\nCall Trace:\n kthread+0x1/0x2\n"
        "a: page allocation failure: order:4, mode:0\nCall Trace:\n rxe_get{}+0x1/0x2 [rdma_rxe]\n",
        i, i);
  }
  log += "BUG: kernel NULL pointer dereference, address: 0\nCall Trace:\n rxe_put+0x1/0x2 [rdma_rxe]\n";
  const Report report = explained(log);
  EXPECT_THAT(brief(report), testing::Contains("error log-crash unknown rdma_rxe 1"));
  EXPECT_THAT(report.incomplete_reasons, ElementsAre(HasSubstr("200 reports")));
}

TEST(Reports, AnOopsAndItsPanicAreOneCrash) {
  EXPECT_THAT(
      told("BUG: kernel NULL pointer dereference, address: 0\nOops: 0000 [#1] SMP\n"
           "RIP: 0010:rxe_qp_do_cleanup+0x1/0x2 [rdma_rxe]\nCall Trace:\n process_one_work+0x1/0x2\n"
           "---[ end trace 0 ]---\nRIP: 0010:rxe_qp_do_cleanup+0x1/0x2 [rdma_rxe]\n"
           "Kernel panic - not syncing: Fatal exception\n---[ end Kernel panic - not syncing: Fatal ]---\n"),
      ElementsAre("error log-crash qp rdma_rxe 1"));
}

TEST(Reports, KasanKeepsItsThreeStacks) {
  const Report report = explained(
      "BUG: KASAN: slab-use-after-free in siw_query_port+0x1/0x2 drivers/infiniband/sw/siw/siw_verbs.c:1\n"
      "Read of size 4\nCall Trace:\n __dump_stack lib/dump_stack.c:94 [inline]\n kasan_report+0x1/0x2 "
      "mm/kasan/report.c:6\n"
      " siw_query_port+0x1/0x2 drivers/infiniband/sw/siw/siw_verbs.c:1\n</TASK>\nAllocated by task 1:\n"
      " alloc_netdev_mqs+0x1/0x2 net/core/dev.c:1\nFreed by task 2:\n netdev_run_todo+0x1/0x2 "
      "net/core/dev.c:2\n");
  ASSERT_THAT(brief(report), ElementsAre("error log-crash unknown siw 1"));
  EXPECT_EQ(report.findings[0].stacks.size(), 3U);
}

TEST(Reports, DecodedFramesKeepTheirModule) {
  EXPECT_THAT(told("unreferenced object 0x1 (size 8):\nbacktrace:\n__ib_alloc_pd (a/verbs.c:1) ib_core\n"
                   "my_connect (b/my.c:2 b/my.c:9) my_ulp\nkthread (kernel/kthread.c:3)\n"),
              ElementsAre("error log-kmemleak pd my_ulp 1 8"));
}

TEST(Reports, ReadsTheCrashUtilitysStacks) {
  EXPECT_THAT(told(" #0 [ffffb7c6cadfbc60] __schedule at ffffffff81000001\n #1 [ffffb7c6cadfbc70] "
                   "__ib_drain_sq at ffffffffc1000001 [ib_core]\n"
                   " #2 [ffffb7c6cadfbc80] nvme_rdma_stop_queue at ffffffffc2000001 [nvme_rdma]\n"),
              ElementsAre("error log-hung-task qp nvme_rdma 1"));
}

void print(Story& story, std::string_view name) {
  const std::string log = fixture(name);
  for (std::size_t at = 0, end = 0; (end = log.find('\n', at)) != log.npos; at = end + 1)
    story.out.emit(KernelMessage{log.substr(at, end - at)});
}

TEST(Session, ACrashCountsWhateverItsFrames) {
  EXPECT_THAT(told(fixture("sysrq-panic.txt")), ElementsAre("note log-crash other - 1"));
  Story story;
  print(story, "sysrq-panic.txt");
  EXPECT_THAT(brief(story.finish()), ElementsAre("error log-crash other - 1"));
}

TEST(Session, WarningsStandBesideTheLeakThatExplainsThem) {
  Story story;
  story.make(Resource::pd, "rpcrdma");
  story.remove_device();
  print(story, "rpcrdma-pd.txt");
  const Report report = story.finish();
  ASSERT_THAT(brief(report), ElementsAre("error leak pd rpcrdma 1", "note log-restrack unknown - 1",
                                         "note log-warning unknown rdma_rxe 2"));
  EXPECT_EQ(report.findings[1].caused_by, 1);
  EXPECT_EQ(report.findings[2].caused_by, 1);
}

}  // namespace
}  // namespace rdmasan::explain
