// The lines are composed from the libraries' format strings.
#include <gmock/gmock.h>

#include "logs.hpp"

namespace rdmasan::explain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct ProgramCase {
  std::string_view line;
  std::string_view finding;  // "severity resource owner"
  std::string_view words;
};

// clang-format off
const std::vector<ProgramCase> program_cases = {
    {"n:1:2 [0] ibvwrap.cc:1 NCCL WARN Call to ibv_create_cq failed", "warning cq NCCL", "no errno"},
    {"n:1:2 [0] ibvwrap.cc:1 NCCL WARN Call to ibv_reg_mr failed with error Bad address", "warning mr NCCL", "nvidia_peermem"},
    {"n:1:2 [0] ibvwrap.cc:1 NCCL WARN Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1, curr state INIT", "warning qp NCCL", "GID index"},
    {"n:1:2 [0] ibvwrap.cc:1 NCCL WARN Call to ibv_reg_dmabuf_mr failed with error Operation not supported", "warning mr NCCL", "lacks"},
    {"n:1:2 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion with error 4, opcode 1, len 0, vendor err 81", "warning qp NCCL", "LOC_PROT_ERR"},
    {"n:1:2 [0] net_ib.cc:1 NCCL WARN NET/IB: Got completion from peer 192.0.2.1<1> with status=IBV_WC_REM_ACCESS_ERR(10) opcode=IBV_WC_SEND(0)", "warning qp NCCL", "rkey"},
    {"n:1:2 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer 192.0.2.1<1> with error 5, opcode 0, len 0, vendor err 249", "note qp NCCL", "only follows"},
    {"[1800000000.000001] [n:1:0] ib_md.c:1 UCX  ERROR ibv_reg_mr(address=0x1, length=1, access=0xf) failed: Cannot allocate memory : Please set max locked memory (ulimit -l) to 'unlimited' (current: 64 kbytes)", "warning mr UCX", "probably it is the limit"},
    {"[1800000000.000001] [n:1:0] ib_verbs.h:1 UCX  WARN  ibv_destroy_cq(recv_cq) failed with error 16: Device or resource busy", "warning cq UCX", "a QP that uses it"},
    {"[1800000000.000001] [n:1:0] ib_iface.c:1 UCX  ERROR mlx5_0: iface 0x1 failed to create RC QP TX wr:256 sge:5 inl:64 resp:64 RX wr:0 sge:0 resp:64: Invalid argument", "warning qp UCX", "device's limit"},
    {"[1800000000.000001] [n:1:0] rc_iface.c:1 UCX  ERROR error modifying QP to RTR: Network is unreachable", "warning qp UCX", "GID index"},
    {"[1800000000.000001] [n:1:0] ib_mlx5.h:1 UCX  ERROR mlx5dv_devx_obj_create(CQ) failed on mlx5_0, syndrome 0x1: Remote I/O error", "warning cq UCX", "firmware"},
    {"[n:1:0:1] ib_mlx5_log.c:1  Receive-no-ready retry count exceeded on mlx5_0:1/IB (synd 0x16 vend 0x87 hw_synd 0/0)", "warning qp UCX", "no receive"},
    {"[n:1:0:1] rc_verbs_iface.c:1 send completion with error: remote invalid request error [qpn 0x1 wrid 0x1 vendor_err 0x8a]", "warning qp UCX", "REM_INV_REQ_ERR"},
    {"libfabric:1:1800000000::verbs:domain:vrb_domain_close():1<warn> ibv_dealloc_pd: Device or resource busy (16)", "warning pd libfabric", "on it"},
    {"libfabric:1:1800000000::efa:mr:efa_mr_reg_impl():1<warn> Unable to register MR of 4096 bytes: Cannot allocate memory, flags 0", "warning mr libfabric", "locked memory"},
    {"libfabric:1:1800000000::verbs:fabric:vrb_get_qp_cap():1<warn> ibv_create_qp: Operation not supported (95)", "note qp libfabric", "lacks"},
    {"rdma_verbs.c:  40:spdk_rdma_provider_qp_create: *ERROR*: Failed to create qpair, errno Invalid argument (22)", "warning qp SPDK", "Invalid argument"},
    {"rdma_utils.c: 100:rdma_utils_mem_notify: *ERROR*: ibv_reg_mr() failed", "warning mr SPDK", "locked memory"},
    {"rdma.c:1:nvmf_rdma_log_wc_status: *ERROR*: Error on CQ 0x1, (qp state 1, in_error 0) request 0x1, type RECV, status: (1): local length error", "warning qp SPDK", "LOC_LEN_ERR"},
    {"rdma.c:1:nvmf_rdma_listen: *ERROR*: spdk_rdma_cm_bind_addr() failed", "warning cm_id SPDK", "rdma_bind_addr"},
    {"2026-03-02T09:00:00.000+0000 7f00 -1 Infiniband init failed to create receive completion queue: (12) Cannot allocate memory", "warning cq Ceph", "locked memory"},
    {"2026-03-02T09:00:00.000+0000 7f00 -1 Infiniband modify_qp_to_rtr failed to transition to RTR state: (22) Invalid argument", "warning qp Ceph", "GID index"},
    {"2026-03-02T09:00:00.000+0000 7f00  1 RDMAStack polling work request returned error for buffer(0x1) status(12:RETRY_EXC_ERR", "warning qp Ceph", "does not answer"},
    {"rdma_bind_addr: Address already in use", "warning cm_id -", "has that port"},
    {"E0302 09:00:00.000001 77 context.cpp:1] ibv_create_comp_channel failed, errno=24", "warning comp_channel -", "ulimit -n"},
    {"server: ibv_open_device failed with EACCES", "warning context -", "/dev/infiniband"},
    {"[error] lane.c:1: Failed to register MR: Bad address", "warning mr -", "must be mapped"},
    {"server: ibv_alloc_pd() failed", "warning pd -", "no errno"},
};
// clang-format on

TEST(ProgramLogs, EachLineIsReadBehindAnyPrefix) {
  for (const ProgramCase& test : program_cases) {
    for (const std::string_view prefix : {"", "[1,3]<stderr>:", " 12: ", "> > ",
                                          "Mar  2 09:00:01 node job[7]: ", "2026-03-02T09:00:01.5Z stderr F ",
                                          "\x1b[36m(worker pid=7)\x1b[0m "}) {
      const Report report = explained(fmt::format("job started\n{}{}\r\njob ended\n", prefix, test.line));
      ASSERT_EQ(report.findings.size(), 1U) << prefix << test.line;
      const Finding& f = report.findings[0];
      EXPECT_EQ(f.rule, &log_verb_rule) << test.line;
      EXPECT_EQ(fmt::format("{} {} {}", to_string(f.severity), info(f.resource).id,
                            f.owner.empty() ? "-" : f.owner),
                test.finding)
          << test.line;
      EXPECT_THAT(words_of(f), HasSubstr(test.words)) << prefix << test.line;
      EXPECT_EQ(told(fixture("healthy.txt") + std::string(prefix) + std::string(test.line)), brief(report))
          << test.line;
    }
  }
}

// clang-format off
const std::vector<std::string_view> program_lookalikes = {
    "n:1:2 [0] NCCL INFO Call to ibv_modify_qp failed with 110 Connection timed out, retrying 1/34",
    "n:1:2 [0] init.cc:1 NCCL WARN Cuda failure 'out of memory'",
    "[1800000000.000001] [n:1:0] ib_md.c:1 UCX  DEBUG mlx5_0: ibv_alloc_dm(length=2048) failed: Cannot allocate memory",
    "[1800000000.000001] [n:1:0] ib_mlx5_log.c:1 UCX  DIAG  Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81)",
    "[1800000000.000001] [n:1:0] mm_posix.c:1 UCX  ERROR failed to create shared memory: No space left on device",
    "libfabric:1:verbs:fabric:vrb_get_rai_id():1<info> rdma_bind_addr: No such device(19)",
    "libfabric:1:tcp:cq:xnet_cq_open():1<warn> Unable to create CQ",
    "nvme_pcie_common.c: 1:nvme_completion_create_cq_cb: *ERROR*: Failed to create CQ",
    "[drm:init] *ERROR* Failed to create queue pair",
    "fprintf(stderr, \"ibv_reg_mr failed: %s\\n\", strerror(errno));",
    "+    ucs_error(\"ibv_create_cq() failed: %m\");",
    "perror(\"ibv_create_qp failed\");",
    "if (ibv_dealloc_pd(pd) == EBUSY) error = EBUSY;",
    "I wonder whether ibv_reg_mr failed",
    "If ibv_create_qp failed, we must free the CQ.",
    "Subject: ibv_reg_mr failed",
    "bot: Failed to create MR: 403 Forbidden",
    "We failed to create QP",
    "mlx5_0: Failed to create QP",
    "ibv_reg_mr() fails with ENOMEM if the limit is too low",
    "bash: ibv_devinfo: No such file or directory",
    "ibv_reg_mr: length 4096, access 0xf",
    "rdma_create_id returned 0",
    "    #1 0x2000 in ibv_create_cq (/lib/libibverbs.so.1+0x20)",
};
// clang-format on

TEST(ProgramLogs, ProbesCodeAndProseAreNeitherFindingsNorClean) {
  for (const std::string_view line : program_lookalikes) {
    const Report report = explained(line);
    EXPECT_THAT(brief(report), IsEmpty()) << line;
    EXPECT_EQ(report.verdict(), Verdict::not_observed) << line;
  }
}

TEST(ProgramLogs, AJobsLogSurvivesWrappingAndQuoting) {
  const std::string log = fixture("job.txt");
  const Report report = explained(log);
  ASSERT_THAT(brief(report),
              ElementsAre("warning log-verb mr NCCL 1", "warning log-verb qp NCCL 1",
                          "warning log-verb pd UCX 1", "warning log-verb cq libfabric 1",
                          "warning log-verb srq SPDK 1", "warning log-verb qp Ceph 1",
                          "warning log-verb cq - 3 1152", "warning log-verb mr server 2 1040"));
  EXPECT_THAT(report.findings[6].message, HasSubstr("Lane::open(int, char const*) leaked"));
  for (std::size_t width = 68; width <= 90; ++width) {
    std::string mail;
    for (std::string_view line : split(log, '\n')) {
      for (std::size_t space = 0; line.size() > width && (space = line.rfind(' ', width)) != line.npos;) {
        mail += fmt::format("> {}\n", line.substr(0, space));
        line.remove_prefix(space + 1);
      }
      mail += fmt::format("> {}\n", line);
    }
    const Report wrapped = explained(mail);
    ASSERT_EQ(brief(wrapped), brief(report)) << width;
    for (std::size_t i = 0; i < report.findings.size(); ++i)
      EXPECT_EQ(wrapped.findings[i].message, report.findings[i].message) << width;
  }
}

TEST(ProgramLogs, TheNextLinesErrnoIsNotTheVerbs) {
  const Report report = explained(
      "a-long-host-name:1:2 [0] misc/ibvwrap.cc:1 NCCL WARN Call to ibv_create_qp failed\n"
      "python3: open: No such file or directory\n");
  EXPECT_EQ(report.findings.at(0).message, "ibv_create_qp failed in NCCL");
}

TEST(ProgramLogs, PerftestNamesNeitherVerbNorErrno) {
  EXPECT_THAT(told("Couldn't allocate MR\n3: Unable to create QP.\nFailed to modify QP 12 to RTR\n"),
              ElementsAre("warning log-verb mr - 1", "warning log-verb qp - 1", "warning log-verb qp - 1"));
}

TEST(ProgramLogs, ALongOneHidesNeitherAReportNorAKernelsLog) {
  std::string log;
  for (int i = 0; i < 3000; ++i) log += "step done\n";
  EXPECT_EQ(explained(log).verdict(), Verdict::not_observed);
  EXPECT_EQ(explained(log + "[    1.000000] brd: module loaded\n").verdict(), Verdict::clean);
  EXPECT_THAT(told(log + "BUG: KASAN: double-free\nCall Trace:\n rxe_put+0x1/0x2 [rdma_rxe]\n"),
              ElementsAre("error log-crash unknown rdma_rxe 1"));
}

TEST(ProgramLogs, RanksRepeatOneFinding) {
  std::string log;
  for (int rank = 0; rank < 500; ++rank) log += fmt::format("{}: ibv_reg_mr failed: Bad address\n", rank);
  EXPECT_THAT(told(log), ElementsAre("warning log-verb mr - 500"));
}

TEST(HeapLeaks, TheRanksOfAJobStayApart) {
  EXPECT_THAT(
      told("==1== 8 bytes in 1 blocks are definitely lost in loss record 1 of 1\n"
           "==2== 16 bytes in 1 blocks are definitely lost in loss record 1 of 1\n"
           "==1==    at 0x1: malloc (in /lib/vgpreload.so)\n==2==    at 0x1: malloc (in /lib/vgpreload.so)\n"
           "==2==    by 0x2: ibv_alloc_pd@@IBVERBS_1.1 (verbs.c:1)\n==1==    by 0x2: strdup (in "
           "/lib/libc.so.6)\n"
           "==1==    by 0x3: main (in /bin/one)\n==2==    by 0x3: main (in /bin/two)\n"),
      ElementsAre("warning log-verb pd two 1 16"));
}

TEST(HeapLeaks, OnlyALostObjectIsAWarning) {
  const auto leak = [](std::string_view how, std::string_view inner, std::string_view outer) {
    return told(fmt::format(
        "==1== 8 bytes in 1 blocks are {} in loss record 1 of 1\n==1==    at 0x1: malloc (m.c:1)\n"
        "==1==    by 0x2: {}\n==1==    by 0x3: {}\n==1==    by 0x4: main (in /bin/app)\n",
        how, inner, outer));
  };
  const std::string_view cq = "ibv_create_cq (in /lib/libibverbs.so.1)",
                         qp = "rdma_create_qp (in /lib/librdmacm.so.1)";
  EXPECT_THAT(leak("definitely lost", cq, qp), ElementsAre("warning log-verb qp app 1 8"));
  EXPECT_THAT(leak("possibly lost", cq, qp), ElementsAre("note log-verb qp app 1 8"));
  EXPECT_THAT(leak("still reachable", cq, qp), IsEmpty());
  EXPECT_THAT(leak("definitely lost", "ibv_get_device_list (in /lib/libibverbs.so.1)",
                   "rdma_create_id (in /lib/librdmacm.so.1)"),
              ElementsAre("note log-verb other app 1 8"));
  EXPECT_THAT(leak("definitely lost", "ibv_open_device (in /lib/libibverbs.so.1)",
                   "rdma_create_id (in /lib/librdmacm.so.1)"),
              ElementsAre("note log-verb other app 1 8"));
  EXPECT_THAT(leak("definitely lost", "strdup (in /lib/libc.so.6)", "rdma_create_lane (lane.c:1)"),
              IsEmpty());
}

TEST(HeapLeaks, AnotherKindOfStackIsNotTheLeaks) {
  EXPECT_THAT(told("Direct leak of 8 byte(s) in 1 object(s) allocated from:\n    #0 0x1 in malloc m.c:1\n"
                   "    #1 0x2 in main a.c:1\nThread T1 created here:\n    #0 0x1 in calloc m.c:1\n"
                   "    #1 0x2 in start a.c:1\n    #2 0x3 in ibv_create_cq (/lib/libibverbs.so.1+0x1)\n"),
              IsEmpty());
}

}  // namespace
}  // namespace rdmasan::explain
