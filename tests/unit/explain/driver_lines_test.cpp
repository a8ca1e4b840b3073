// The lines are composed from the format strings of the drivers and protocols.
#include <gmock/gmock.h>

#include "logs.hpp"
#include "story.hpp"

namespace rdmasan::explain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct DriverCase {
  std::string_view line;
  std::string_view finding;  // "severity resource owner"
  std::string_view words;
};

// clang-format off
const std::vector<DriverCase> driver_cases = {
    {"mlx5_core 0000:01:00.0: mlx5_cmd_check:714:(pid 1): CREATE_SRQ(0x700) op_mod(0x0) failed, status no resources(0xf), syndrome (0x1)", "warning srq mlx5_core", "run out"},
    {"mlx5_core 0000:01:00.0: mlx5_cmd_out_err:1:(pid 1): INIT2RTR_QP(0x503) op_mod(0x0) failed, status bad resource state(0x9), syndrome (0x1), err(-22)", "warning qp mlx5_core", "refused to modify"},
    {"mlx5_core 0000:01:00.0: mlx5_cmd_out_err:1:(pid 1): ACCESS_REG(0x805) op_mod(0x1) failed, status bad parameter(0x3), syndrome (0x1), err(-22)", "note other mlx5_core", "no RDMA object"},
    {"mlx5_core 0000:01:00.0: mlx5_cmd_out_err:1:(pid 1): DESTROY_FLOW_TABLE(0x931) op_mod(0x0) failed, status bad resource state(0x9), syndrome (0x1), err(-22)", "note other mlx5_core", "no RDMA object"},
    {"mlx5_core 0000:01:00.0: mlx5_cmd_out_err:1:(pid 1): CREATE_RQ(0x908) op_mod(0x0) failed, status limits exceeded(0x8), syndrome (0x1), err(-12)", "note other mlx5_core", "no RDMA object"},
    {"mlx5_core 0000:01:00.0: wait_func:1:(pid 1): QUERY_VPORT_COUNTER(0x770) canceled on out of queue timeout.", "warning unknown mlx5_core", "Ethernet"},
    {"mlx5_core 0000:01:00.0: wait_func:1:(pid 1): CREATE_CQ(0x400) timeout while waiting for command semaphore.", "warning cq mlx5_core", "timed out"},
    {"mlx5_core 0000:01:00.0: wait_func_handle_exec_timeout:1:(pid 1): cmd[3]: 2ERR_QP(0x507) No done completion", "warning qp mlx5_core", "timed out"},
    {"mlx5_core 0000:01:00.0: poll_health:1:(pid 0): device's health compromised - reached miss count", "warning device mlx5_core", "has failed"},
    {"mlx5_core 0000:01:00.0: print_health_info:1:(pid 0): Health issue observed, firmware internal error, severity(3) ERROR:", "warning device mlx5_core", "has failed"},
    {"mlx5_core 0000:01:00.0: mlx5_pci_err_detected Device state = 1 health sensors: 1 pci_status: 1. Enter, pci channel state = 2", "warning device mlx5_core", "has failed"},
    {"mlx5_core 0000:01:00.0: cq_err_event_notifier:1:(pid 0): CQ error on CQN 0x41, syndrome 0x1", "warning cq mlx5_core", "overflowed"},
    {"infiniband mlx5_0: create_qp:1:(pid 1): Create QP type 2 failed", "note qp mlx5_ib", "provoke"},
    {"infiniband mlx5_0: dump_cqe:1:(pid 0): WC error: 10, Message: remote access error", "warning qp mlx5_ib", "rkey"},
    {"mlx4_core 0000:01:00.0: **HW2SW_CQ failed (-16)** for CQN 000001", "warning cq mlx4_core", "in use"},
    {"mlx4_core 0000:01:00.0: command 0x17 failed: fw status = 0x9", "warning cq mlx4_core", "in use"},
    {"mlx4_core 0000:01:00.0: command 0xc failed: fw status = 0x40", "note other mlx4_core", "command 0xc"},
    {"mlx4_core 0000:01:00.0: command 0x21 timed out (go bit not cleared)", "warning qp mlx4_core", "timed out"},
    {"mlx4_core 0000:01:00.0: SW2HW_MPT failed (-12)", "warning mr mlx4_core", "run out"},
    {"mlx4_core 0000:01:00.0: CQ overrun on CQN 00008a", "warning cq mlx4_core", "overflowed"},
    {"mlx4_core 0000:01:00.0: Internal error detected:", "warning device mlx4_core", "has failed"},
    {"infiniband irdma0: [Destroy QP Cmd Error][op_code=9] status=-110 waiting=1 completion_err=0 maj=0x0 min=0x0", "warning qp irdma", "timed out"},
    {"ice 0000:01:00.0 irdma1: [Register Non-Shared MR Cmd Error][op_code=11] status=-5 waiting=1 completion_err=1 maj=0x1 min=0x2", "warning mr irdma", "refused to create"},
    {"infiniband irdma0: critical PE Error, GLPE_CRITERR=0x00000001", "warning device irdma", "has failed"},
    {"bnxt_en 0000:01:00.0: QPLIB: cmdq[0x1f2]=0x3 status 0x3", "warning qp bnxt_re", "refused to modify"},
    {"bnxt_en 0000:01:00.0: QPLIB: cmdq[0x1f2]=0xa timedout (20000)msec", "warning cq bnxt_re", "timed out"},
    {"bnxt_en 0000:01:00.0: bnxt_re_is_fw_stalled: FW STALL Detected. cmdq[0xe]=0x3 waited (102000 > 100000) msec active 1", "warning device bnxt_re", "has failed"},
    {"infiniband bnxt_re0: Failed to destroy HW QP", "warning qp bnxt_re", "could not destroy"},
    {"infiniband bnxt_re0: Failed to register user MR - rc = -12", "warning mr bnxt_re", "run out"},
    {"hns3 0000:01:00.0: [cmd] token 0x1a mailbox 0x74 timeout.", "warning srq hns_roce_hw_v2", "timed out"},
    {"hns3 0000:01:00.0: DESTROY_CQ failed (-16) for CQN 000012", "warning cq hns_roce_hw_v2", "in use"},
    {"hns3 0000:01:00.0 hns_0: failed to destroy QP, QPN = 0x000012, ret = -110.", "warning qp hns_roce_hw_v2", "timed out"},
    {"infiniband efa_0: Failed to process command REG_MR (opcode 7) comp_status 1 err -12", "warning mr efa", "run out"},
    {"infiniband efa_0: Failed to process command CREATE_QP (opcode 1) err -95", "note qp efa", "provoke"},
    {"infiniband efa_0: The device didn't send any completion for admin cmd DEALLOC_PD(15) status 0 (ctx 0x1)", "warning pd efa", "timed out"},
    {"LNetError: 1:0:(o2iblnd.c:1:kiblnd_create_conn()) Failed to create CQ with 4096 CQEs: -12", "warning cq ko2iblnd", "lack of memory"},
    {"LNetError: 1:0:(o2iblnd_cb.c:1:kiblnd_check_conns()) Timed out RDMA with 192.0.2.1@o2ib1 (51): c: 0, oc: 0, rc: 8", "warning qp ko2iblnd", "no sign of a leak"},
    {"LNet: 1:0:(o2iblnd_cb.c:1:kiblnd_cm_callback()) 192.0.2.1@o2ib: ADDR ERROR -110", "warning cm_id ko2iblnd", "timed out connecting"},
    {"ib0: RX drain timing out", "warning qp ib_ipoib", "draining"},
    {"ib0: ipoib_cm_handle_tx_wc: failed cm send event (status=12, wrid=3 vend_err 0x81)", "warning qp ib_ipoib", "RETRY_EXC_ERR"},
    {"nvme nvme0: failed to initialize MR pool sized 128 for QID 9", "warning mr nvme_rdma", "could not create"},
    {"nvme nvme0: rdma connection establishment failed (-104)", "note cm_id nvme_rdma", "could not connect"},
    {"nvmet_rdma: RDMA WRITE for CQE failed with status remote access error (10).", "warning qp nvmet_rdma", "REM_ACCESS_ERR"},
    {"nvmet_rdma: failed to create CQ cqe= 129 ret= -12", "warning cq nvmet_rdma", "lack of memory"},
    {"iser: iser_err_comp: task_rsp failure: local protection error (4) vend_err 0x52", "warning qp ib_iser", "LOC_PROT_ERR"},
    {"isert: isert_create_qp: rdma_create_qp failed for cma_id -12", "warning qp ib_isert", "lack of memory"},
    {"ib_srp: QP creation failed for dev mlx5_0: -22", "warning qp ib_srp", "could not create"},
    {"scsi host4: ib_srp: failed send status RNR retry counter exceeded (13) for CQE 00000000aa", "warning qp ib_srp", "no receive"},
    {"ib_srpt failed to create queue pair with sq_size = 4096 (-12)", "warning qp ib_srpt", "lack of memory"},
    {"RDS/IB: send completion on <::ffff:192.0.2.1,::ffff:192.0.2.2,0> had status 12 (transport retry counter exceeded), vendor err 0x81", "warning qp rds_rdma", "does not answer"},
    {"ksmbd: smb_direct: Can't create RDMA QP: -12", "warning qp ksmbd", "lack of memory"},
};
// clang-format on

TEST(DriverLines, EachIsReadBehindAnyPrefix) {
  for (const DriverCase& test : driver_cases) {
    for (const std::string_view prefix : {"", "[    9.000001] ", "> Mar  2 09:00:01 node kernel: ",
                                          "node3: [Mon Mar  2 09:00:01 2026] ", "[    9.000001][ T701] "}) {
      // Behind so many ordinary lines, only its mark makes the reader look at the line.
      const Report report = explained(fmt::format("{}{}{}\r\n", fixture("healthy.txt"), prefix, test.line));
      ASSERT_EQ(report.findings.size(), 1U) << prefix << test.line;
      const Finding& f = report.findings[0];
      EXPECT_EQ(f.rule, &log_driver_rule) << test.line;
      EXPECT_EQ(fmt::format("{} {} {}", to_string(f.severity), info(f.resource).id, f.owner), test.finding)
          << test.line;
      EXPECT_THAT(words_of(f), HasSubstr(test.words)) << test.line;
    }
  }
}

// clang-format off
const std::vector<std::string_view> driver_lookalikes = {
    "mlx5_core 0000:01:00.0: print_health_info:1:(pid 0): Health issue observed, High temperature, severity(5) NOTICE:",
    "mlx5_core 0000:01:00.0: print_health_info:1:(pid 0): synd 0x10: High temperature",
    "mlx5_core 0000:01:00.0: mlx5_health_try_recover:1:(pid 0): health recovery succeeded",
    "mlx5_core 0000:01:00.0: E-Switch: cleanup",
    "ath10k_pci 0000:02:00.0: Fatal error 1 detected",
    "megaraid_sas 0000:02:00.0: Internal error detected",
    "qla2xxx [0000:02:00.0]-0181:1: Can't create QP: -12",
    "nvme nvme0: RECV for CQE 0x00000000aa failed with status WR flushed (5)",
    "scsi host4: ib_srp: failed receive status WR flushed (5) for CQE 00000000aa",
    "eth0: transmit timeout: latency 5000 msecs",
    "iser: iser_connect: rdma_resolve_addr failed: -101",
    "+\t\tpr_err(\"failed to create_qp ret= %d\\n\", ret);",
    "+\t\t\t \"%s(0x%x) timeout. Will cause a leak of a command resource\\n\",",
};
// clang-format on

TEST(DriverLines, LookalikesStaySilent) {
  for (const std::string_view line : driver_lookalikes) EXPECT_THAT(told(stamped(line)), IsEmpty()) << line;
}

TEST(DriverLines, ATagOfTheMessageBeforeDoesNotCount) {
  EXPECT_THAT(told(stamped("mlx4_core 0000:01:00.0: ready\nother: Internal error detected")), IsEmpty());
}

TEST(DriverLines, OnlyWhatEthernetAlsoMakesIsSaidToBeShared) {
  const auto words = [](std::string_view command) {
    return words_of(explained(fmt::format("{}(0x1) op_mod(0x0) failed, status limits exceeded(0x8)", command))
                        .findings.at(0));
  };
  EXPECT_THAT(words("CREATE_CQ"), HasSubstr("Ethernet"));
  EXPECT_THAT(words("CREATE_QP"), Not(HasSubstr("Ethernet")));
}

TEST(DriverLines, OneInsideAReportLeavesThatWhole) {
  EXPECT_THAT(told(stamped("WARNING: CPU: 0 PID: 1 at a.c:1 ib_free_cq+0x1/0x2 [ib_core]\nCall Trace:\n"
                           "ib0: RX drain timing out\n srp_free_ch_ib+0x1/0x2 [ib_srp]")),
              ElementsAre("error log-warning cq ib_srp 1", "warning log-driver qp ib_ipoib 1"));
}

TEST(DriverLines, ABaselineServesOnAnotherAdapter) {
  const auto variant = [](std::string_view device, int error) {
    return explained(fmt::format("mlx4_core {}: HW2SW_CQ failed (-{})", device, error))
        .findings.at(0)
        .variant;
  };
  EXPECT_EQ(variant("0000:01:00.0", 16), variant("0000:81:00.0", 16));
  EXPECT_NE(variant("0000:01:00.0", 16), variant("0000:01:00.0", 110));
}

TEST(DriverLines, ASessionSparesWhatWorkloadsAndSweepsProvoke) {
  Story story;
  Explainer filter(Origin::own_session);
  for (const char* line :
       {"nvme nvme0: rdma connection establishment failed (-110)",
        "nvme nvme0: SEND for CQE 0x1 failed with status transport retry counter exceeded (12)",
        "nvmet_rdma: failed to create_qp ret= -12", "server: ibv_reg_mr failed",
        "mlx4_core 0000:01:00.0: HW2SW_CQ failed (-16) for CQN 000001"}) {
    if (filter.read_message(stamped(line))) story.out.emit(KernelMessage{stamped(line)});
  }
  EXPECT_THAT(brief(story.finish()),
              ElementsAre("warning log-driver cq mlx4_core 1", "note log-driver qp nvmet_rdma 1"));
}

}  // namespace
}  // namespace rdmasan::explain
