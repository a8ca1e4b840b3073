// Causes that a log itself shows, reports that were printed at once, and what hints may promise.
#include <gmock/gmock.h>

#include "logs.hpp"

namespace rdmasan::explain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Makes frames of "function module" pairs. A line that has a capital or a colon stays as it is.
std::string dump(std::initializer_list<std::string_view> lines, int seconds = 10) {
  std::string text;
  for (const std::string_view line : lines) {
    const std::size_t space = line.find(' ');
    if (line.find_first_of(":ABCDEFGHIJKLMNOPQRSTUVWXYZ[") != line.npos) {
      text += fmt::format("{}\n", line);
    } else {
      text += fmt::format(" {}+0x1/0x2{}\n", line.substr(0, space),
                          space == line.npos ? "" : fmt::format(" [{}]", line.substr(space + 1)));
    }
  }
  return stamped(text, seconds);
}

std::string first_words(const std::string& log) { return words_of(explained(log).findings.at(0)); }

// Returns the rule of the finding that the one of that rule follows from, or "-".
std::string cause_rule(const std::string& log, const RuleEntry& rule) {
  const Report report = explained(log);
  const auto effect = std::ranges::find(report.findings, &rule, &Finding::rule);
  if (effect == report.findings.end()) return "no such finding";
  return effect->caused_by ? report.findings[*effect->caused_by - 1].rule->id : "-";
}

constexpr std::string_view blocked = "INFO: task a:1 blocked for more than 120 seconds.";

std::string hang_in(std::string_view driver_frame, int seconds) {
  return dump({blocked, "Call Trace:", "schedule", driver_frame, "ib_destroy_qp_user ib_core",
               "stop demo_rdma", "ret_from_fork"},
              seconds);
}

TEST(Causes, ADeadAdapterLeadsWhatFollowsOnIt) {
  const std::string death =
      dump({"mlx5_core 0000:01:00.0: poll_health:1:(pid 0): Fatal error 1 detected"}, 100);
  const std::string_view mlx5 = "mlx5_ib_destroy_qp mlx5_ib";
  const auto cause = [](const std::string& log) { return cause_rule(log, log_hung_task_rule); };
  EXPECT_EQ(cause(death + hang_in(mlx5, 250)), "log-driver");
  EXPECT_EQ(cause(hang_in(mlx5, 99) + death), "-");
  EXPECT_EQ(cause(death + hang_in(mlx5, 90000)), "-");
  EXPECT_EQ(cause(death + hang_in("rxe_destroy_qp rdma_rxe", 250)), "-");
  EXPECT_EQ(cause(death + dump({"Linux version 6.1.0"}, 0) + hang_in(mlx5, 250)), "-");
  const std::string recovered =
      death + dump({"mlx5_core 0000:01:00.0: f:1:(pid 1): health recovery succeeded"}, 110);
  EXPECT_EQ(cause(recovered + hang_in(mlx5, 250)), "-");
  EXPECT_THAT(first_words(recovered), HasSubstr("it recovered"));
}

TEST(Causes, EachAdapterAndEachRefusalLeadsItsOwnEffects) {
  const Report report = explained(fixture("adapter-failure.txt"));
  std::vector<std::string> lines = brief(report);
  for (std::size_t i = 0; i < lines.size(); ++i)
    lines[i] += fmt::format(" after {}", report.findings[i].caused_by.value_or(0));
  EXPECT_THAT(
      lines, ElementsAre(
                 "warning log-driver qp mlx5_core 1 after 0", "warning log-driver qp nvmet_rdma 1 after 1",
                 "warning log-driver device mlx5_core 2 after 0", "warning log-driver qp nvme_rdma 1 after 3",
                 "warning log-driver qp mlx5_core 1 after 3", "warning log-driver qp ib_ipoib 1 after 3"));
  const Report two = explained(dump({"mlx4_core 0000:01:00.0: Internal error detected:",
                                     "mlx4_core 0000:02:00.0: HW2SW_MPT failed (-16)"}));
  EXPECT_FALSE(two.findings.at(1).caused_by);
}

TEST(Causes, TheDriversFailureToFreeACqIsNotBlamedOnAQp) {
  const std::string warning = dump(
      {"WARNING: CPU: 0 PID: 1 at cq.c:1 ib_free_cq+0x1/0x2 [ib_core]", "Call Trace:", "stop demo_rdma"});
  EXPECT_THAT(first_words(warning), HasSubstr("a QP that uses it had not been destroyed"));
  EXPECT_THAT(first_words(dump({"Destroy of kernel CQ shouldn't fail"}) + warning),
              HasSubstr("only when no QP uses"));
  EXPECT_THAT(told(dump({"Destroy of kernel PD shouldn't fail"})), ElementsAre("error log-warning pd - 1"));
}

TEST(Causes, ADestroyInsideTheObjectsOwnHandler) {
  const auto words = [](std::string_view call, std::string_view caller, std::string_view outer) {
    return first_words(dump({blocked, "Call Trace:", "schedule", call, caller, outer, "process_one_work"}));
  };
  EXPECT_THAT(words("rdma_destroy_id rdma_cm", "on_event demo", "cma_ib_handler rdma_cm"),
              HasSubstr("demo probably destroyed a cm_id inside"));
  EXPECT_THAT(words("ib_free_cq ib_core", "on_done demo", "__ib_process_cq ib_core"),
              HasSubstr("own completion handlers"));
  EXPECT_THAT(words("__ib_drain_sq ib_core", "on_done demo", "ib_cq_poll_work ib_core"), HasSubstr("own CQ"));
  EXPECT_THAT(words("rdma_destroy_id rdma_cm", "stop demo", "stop_work demo"), Not(HasSubstr("probably")));
  EXPECT_THAT(words("ib_destroy_cm_id ib_cm", "cma_ib_handler rdma_cm", "cm_process_work ib_cm"),
              Not(HasSubstr("probably")));
}

TEST(Causes, ASecondDestroy) {
  const auto words = [](std::string_view header, std::string_view verb) {
    return first_words(dump({header, "Call Trace:", verb, "stop demo_rdma"}));
  };
  const std::string_view poisoned = "list_del corruption, ffff1->prev is LIST_POISON2 (dead000000000122)";
  const std::string_view destroy = "ib_dereg_mr_user ib_core";
  EXPECT_THAT(words(poisoned, destroy), HasSubstr("demo_rdma probably destroyed a memory region twice"));
  EXPECT_THAT(words("BUG: KASAN: double-free in kfree", destroy), HasSubstr("region twice"));
  EXPECT_THAT(words("Oops: general protection fault, probably for non-canonical address 0xdead000000000108: "
                    "0000 [#1] SMP",
                    destroy),
              HasSubstr("region twice"));
  EXPECT_THAT(
      words("general protection fault, probably for non-canonical address 0xdead000000000108: 0000 [#1] SMP",
            destroy),
      HasSubstr("region twice"));
  EXPECT_THAT(words("refcount_t: underflow; use-after-free.", destroy), HasSubstr("or else a reference"));
  EXPECT_THAT(words("list_del corruption. prev->next should be ffff1, but was ffff2", destroy),
              Not(HasSubstr("twice")));
  EXPECT_THAT(words(poisoned, "ib_query_port ib_core"), Not(HasSubstr("twice")));
}

TEST(Causes, KasansObjectIsKnownByWhereItWasMade) {
  const auto report = [](std::string_view maker, std::string_view releaser, std::string_view first_caller) {
    return explained(dump({"BUG: KASAN: slab-use-after-free in ib_free_cq+0x1/0x2 [ib_core]", "Call Trace:",
                           "ib_free_cq ib_core", "stop demo_rdma", "Allocated by task 1:", "kmalloc_trace",
                           maker, "start demo_rdma", "Freed by task 1:", "kfree", releaser, first_caller}))
        .findings.at(0);
  };
  EXPECT_EQ(report("ib_create_qp_kernel ib_core", "ib_destroy_qp_user ib_core", "stop demo_rdma").resource,
            Resource::qp);
  EXPECT_EQ(report("alloc_lane demo_rdma", "free_lane demo_rdma", "stop demo_rdma").resource,
            Resource::unknown);
  EXPECT_THAT(report("__ib_alloc_cq ib_core", "ib_free_cq ib_core", "fail demo_rdma").message,
              HasSubstr("queue twice"));
  EXPECT_THAT(report("__ib_alloc_cq ib_core", "ib_free_cq ib_core", "stop demo_rdma").message,
              Not(HasSubstr("twice")));
}

TEST(Causes, AHangFollowsAnOopsButNotAReportThatKillsNobody) {
  const auto cause = [](std::string_view header) {
    return cause_rule(dump({header, "Call Trace:", "rxe_put rdma_rxe", "ret_from_fork"}) +
                          hang_in("rxe_cleanup rdma_rxe", 200),
                      log_hung_task_rule);
  };
  EXPECT_EQ(cause("BUG: kernel NULL pointer dereference, address: 0"), "log-crash");
  EXPECT_EQ(cause("invalid opcode: 0000 [#1] SMP"), "log-crash");
  EXPECT_EQ(cause("refcount_t: underflow; use-after-free."), "-");
  const auto words = [](std::string_view taints) {
    return first_words(dump({blocked, taints, "Call Trace:", "schedule", "stop demo_rdma"}));
  };
  EXPECT_THAT(words("Tainted: G      D W  OE     6.1.0 #1"), HasSubstr("earlier oops"));
  EXPECT_THAT(words("Tainted: G        W  OE     6.1.0 #1"), Not(HasSubstr("oops")));
}

TEST(Causes, AJumpIntoAnUnloadedModule) {
  const auto crash = [](std::string_view rip, std::string_view caller, std::string_view last) {
    return told(dump({"BUG: unable to handle page fault for address: ffffffffc0a01230", "Oops: 0010 [#1] SMP",
                      rip, "Call Trace:", caller, "ret_from_fork",
                      fmt::format("Modules linked in: ib_core [last unloaded: {}(OE)]", last)}));
  };
  const std::string_view nameless = "RIP: 0010:0xffffffffc0a01230", handler = "cma_cm_event_handler rdma_cm";
  EXPECT_THAT(crash(nameless, handler, "demo"), ElementsAre("error log-crash cm_id demo 1"));
  EXPECT_THAT(crash(nameless, "call_timer_fn", "ib_srp"), ElementsAre("error log-crash unknown ib_srp 1"));
  EXPECT_THAT(crash(nameless, "call_timer_fn", "snd"), ElementsAre("note log-crash other snd 1"));
  EXPECT_THAT(crash("RIP: 0010:0x0", handler, "demo"), ElementsAre("error log-crash unknown rdma_cm 1"));
  EXPECT_THAT(crash("RIP: 0010:strlen+0x1/0x2", "call_timer_fn", "ib_srp"),
              ElementsAre("note log-crash other - 1"));
}

constexpr std::string_view fs_warning = "WARNING: CPU: 0 PID: 10 at fs/demo.c:5 demo_write+0x1/0x2 [demofs]";
constexpr std::string_view cq_warning = "WARNING: CPU: 1 PID: 20 at cq.c:3 ib_free_cq+0x1/0x2 [ib_core]";

TEST(Apart, ByTheCallerThatEachLineNames) {
  const std::vector<std::pair<int, std::string_view>> lines = {{10, fs_warning},
                                                               {20, cq_warning},
                                                               {10, "Call Trace:"},
                                                               {20, "Call Trace:"},
                                                               {10, " flush+0x1/0x2 [demofs]"},
                                                               {20, " stop+0x1/0x2 [demo_rdma]"}};
  for (const std::string_view form :
       {"[    1.000001][  T{}] {}\n", "[    1.000001][    C{}] {}\n", "4,1,1000001,-,caller=T{};{}\n"}) {
    std::string log;
    for (const auto& [caller, text] : lines) log += fmt::format(fmt::runtime(form), caller, text);
    EXPECT_THAT(told(log), ElementsAre("error log-warning cq demo_rdma 1", "note log-warning other demofs 1"))
        << form;
  }
}

TEST(Apart, AStallKeepsTheStackThatAnotherCpuPrintsForIt) {
  EXPECT_THAT(
      told("[ 1.000001][    C0] rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:\n[ 1.000002][    C1] "
           "NMI backtrace for cpu 1\n"
           "[ 1.000003][    C1] Call Trace:\n[ 1.000004][    C1]  rxe_requester+0x1/0x2 [rdma_rxe]\n"),
      ElementsAre("error log-crash unknown rdma_rxe 1"));
}

TEST(Apart, MixedLinesBlameNobody) {
  for (const std::string& log : {
           dump({fs_warning, cq_warning, "Call Trace:", "Call Trace:", "flush demofs", "stop demo_rdma",
                 "ret_from_fork"}),
           dump({fs_warning, cq_warning, "Call Trace:", "flush demofs", "ret_from_fork",
                 "Call Trace:", "stop demo_rdma"}),
           dump({cq_warning, fs_warning, "Call Trace:", "flush demofs", "Call Trace:", "stop demo_rdma"}),
           dump({fs_warning, "Call Trace:", "sync demofs", cq_warning, "flush demofs", "write demofs",
                 "Call Trace:", "stop demo_rdma"}),
       }) {
    const Report report = explained(log);
    EXPECT_EQ(brief(report).at(0), "error log-warning cq - 1") << log;
    EXPECT_THAT(words_of(report.findings[0]), HasSubstr("mixed")) << log;
  }
  const Report unclear =
      explained(dump({fs_warning, "WARNING: CPU: 1 PID: 20 at fs/demo.c:5 demo_write+0x1/0x2 [demofs]",
                      "Call Trace:", "Call Trace:", "flush demofs", "stop demo_rdma"}));
  EXPECT_EQ(unclear.verdict(), Verdict::incomplete);
}

TEST(Apart, TrimmedReportsAreNotMixedOnes) {
  EXPECT_THAT(
      told(dump({fs_warning, "Call Trace:", "flush demofs", cq_warning, "Call Trace:", "stop demo_rdma"})),
      ElementsAre("error log-warning cq demo_rdma 1", "note log-warning other demofs 1"));
  EXPECT_THAT(told(dump({fs_warning, cq_warning, "Call Trace:", "stop demo_rdma"})),
              ElementsAre("error log-warning cq demo_rdma 1", "note log-warning other demofs 1"));
}

TEST(Apart, NorAreEchoedLinesOrLockdepsSeveralStacks) {
  EXPECT_THAT(
      told(dump({cq_warning, cq_warning, "Call Trace:", "Call Trace:", "stop demo_rdma", "stop demo_rdma"})),
      testing::Contains("error log-warning cq demo_rdma 1"));
  EXPECT_THAT(
      told(dump({fs_warning, "Call Trace:", "flush demofs", "WARNING: possible circular locking dependency",
                 "lock_acquire", "start demo_rdma", "Call Trace:", "stop demo_rdma"})),
      testing::Contains("error log-crash unknown demo_rdma 1"));
}

TEST(Apart, EachTaskOfADumpHasItsOwnStack) {
  const std::string_view drain = "[<0>] __ib_drain_sq+0x1/0x2 [ib_core]",
                         stop = "[<0>] stop+0x1/0x2 [one_rdma]";
  const std::string_view destroy = "[<0>] rdma_destroy_id+0x1/0x2 [rdma_cm]",
                         drop = "[<0>] drop+0x1/0x2 [two_rdma]";
  for (const std::string_view form :
       {"{}\n{}\n[<0>] 0xffffffffffffffff\n{}\n{}\n", "{}\n{}\n==> /proc/2/stack <==\n{}\n{}\n",
        "{}\n{}\nPID: 2  TASK: ffff1  CPU: 0\n{}\n{}\n",
        "/proc/1/stack:{}\n/proc/1/stack:{}\n/proc/2/stack:{}\n/proc/2/stack:{}\n"}) {
    EXPECT_THAT(told(fmt::format(fmt::runtime(form), drain, stop, destroy, drop)),
                ElementsAre("error log-hung-task qp one_rdma 1", "error log-hung-task cm_id two_rdma 1"))
        << form;
  }
}

TEST(Hints, NameRdmasanOnlyForWhatItFollows) {
  const auto hint = [](std::initializer_list<std::string_view> lines) {
    return explained(dump(lines)).findings.at(0).hint;
  };
  const std::string_view leak = "unreferenced object 0x1 (size 8):";
  EXPECT_THAT(hint({blocked, "Call Trace:", "schedule", "__ib_drain_sq ib_core", "stop demo_rdma"}),
              HasSubstr("rdmasan status"));
  EXPECT_THAT(hint({blocked, "Call Trace:", "schedule", "stop demo_rdma"}), Not(HasSubstr("rdmasan")));
  EXPECT_THAT(hint({blocked, "Call Trace:", "blk_mq_freeze_queue_wait", "stop demo_rdma",
                    "remove_client_context ib_core"}),
              Not(HasSubstr("rdmasan")));
  EXPECT_THAT(hint({leak, "backtrace:", "__ib_alloc_pd ib_core", "start demo_rdma"}),
              HasSubstr("rdmasan watch"));
  EXPECT_THAT(hint({leak, "backtrace:", "blk_alloc_queue", "start demo_rdma"}), Not(HasSubstr("rdmasan")));
  EXPECT_THAT(hint({"WARNING: CPU: 0 PID: 1 at a.c:1 uverbs_destroy_ufile_hw+0x1/0x2 [ib_uverbs]"}),
              Not(HasSubstr("rdmasan")));
}

}  // namespace
}  // namespace rdmasan::explain
