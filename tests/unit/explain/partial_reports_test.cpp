// People paste the part of a report that they think matters, from any kernel, amid code and prose.
#include <gmock/gmock.h>

#include "logs.hpp"

namespace rdmasan::explain {
namespace {

struct Case {
  std::string_view name;
  std::string_view log;
  Verdict verdict;
  std::vector<std::string> findings;
};

const std::vector<Case> cases = {
    {"HungTaskFromItsSecondLine",
     "\"echo 0 > /proc/sys/kernel/hung_task_timeout_secs\" disables this message.\nCall Trace:\n"
     " schedule+0x1/0x2\n siw_query_port+0x1/0x2 [siw]\n",
     Verdict::findings,
     {"error log-hung-task unknown siw 1"}},
    {"BareStackOnAMutex",
     "Call Trace:\n schedule+0x1/0x2\n __mutex_lock+0x1/0x2\n ib_query_port+0x1/0x2 [ib_core]\n",
     Verdict::incomplete,
     {"note log-warning unknown - 1"}},
    {"BareStackOfAnIdleThread",
     "Call Trace:\n schedule+0x1/0x2\n kiblnd_scheduler+0x1/0x2 [ko2iblnd]\n kthread+0x1/0x2\n",
     Verdict::clean,
     {}},
    {"InjectedFault",
     "Call Trace:\n dump_stack+0x1/0x2\n should_fail_ex+0x1/0x2\n __ib_alloc_pd+0x1/0x2 [ib_core]\n",
     Verdict::clean,
     {}},
    {"WarningFromItsEnd",
     "Call Trace:\n siw_post_send+0x1/0x2 [siw]\n kthread+0x1/0x2\n---[ end trace 0 ]---\n",
     Verdict::findings,
     {"error log-warning unknown siw 1"}},
    {"OldOopsFromItsEnd",
     "Call Trace:\n [<ffffffff81000001>] qib_do_send+0x1/0x2 [ib_qib]\n"
     "RIP  [<ffffffff81000002>] qib_copy+0x1/0x2 [ib_qib]\n",
     Verdict::findings,
     {"error log-crash unknown ib_qib 1"}},
    {"OldOopsFromItsProcess",
     "Process a (pid: 1, threadinfo ffff, task ffff)\nCall Trace:\n qib_do_send+0x1/0x2 [ib_qib]\n",
     Verdict::findings,
     {"error log-crash unknown ib_qib 1"}},
    {"NewOopsFromItsEnd",
     "RIP: 0010:siw_tx+0x1/0x2 [siw]\nCall Trace:\n kthread+0x1/0x2\n---[ end trace 0 ]---\n"
     "RIP: 0010:siw_tx+0x1/0x2 [siw]\n",
     Verdict::findings,
     {"error log-crash unknown siw 1"}},
    {"ArmOopsFromItsEnd",
     "Call trace:\n efa_query_port+0x1/0x2 [efa]\nCode: 00000001 00000002 00000003 00000004 (00000005)\n",
     Verdict::findings,
     {"error log-crash unknown efa 1"}},
    {"OnlyStaleRdmaFrames",
     "a: page allocation failure. order:4, mode:0\nCall Trace:\n ? ib_create_qp+0x1/0x2 [ib_core]\n"
     " ? kthread+0x1/0x2\n",
     Verdict::incomplete,
     {"note log-oom unknown - 1"}},
    {"OnlyStaleOtherFrames",
     "INFO: task a:1 blocked for more than 120 seconds.\nCall Trace:\n ? io_schedule+0x1/0x2\n"
     " ? vfs_read+0x1/0x2\n",
     Verdict::clean,
     {"note log-hung-task unknown - 1"}},
    {"LibraryWarningWithoutItsCaller",
     "WARNING: CPU: 0 PID: 1 at kernel/workqueue.c:1 __flush_work+0x1/0x2\n",
     Verdict::incomplete,
     {"note log-warning other - 1"}},
    {"SyzbotsInlinedWarning",
     "WARNING: CPU: 0 PID: 1 at lib/a.c:1 inner_one lib/a.c:1 [inline]\n"
     "WARNING: CPU: 0 PID: 1 at lib/a.c:1 outer_one+0x1/0x2 lib/a.c:9\nCall Trace:\n"
     " siw_query_port+0x1/0x2 drivers/infiniband/sw/siw/siw_verbs.c:-1\n",
     Verdict::findings,
     {"error log-warning unknown siw 1"}},
    {"AssertionAndItsWarning",
     "RTNL: assertion failed at net/a.c (1)\nWARNING: CPU: 0 PID: 1 at net/a.c:1 get_speed+0x1/0x2\n"
     "Call Trace:\n rxe_query_port+0x1/0x2 [rdma_rxe]\n",
     Verdict::findings,
     {"error log-warning unknown rdma_rxe 1"}},
    {"OlderReferenceTracker",
     "unregister_netdevice: waiting for eth0 to become free. Usage count = 2\nleaked reference.\n"
     " ib_device_set_netdev+0x1/0x2\n rxe_net_add+0x1/0x2\n",
     Verdict::findings,
     {"error log-refcount-wait other rdma_rxe 1"}},
    {"CacheKnownByName",
     "BUG smbd_request_1 (Not tainted): Objects remaining on __kmem_cache_shutdown()\n",
     Verdict::findings,
     {"error log-slab other cifs 1"}},
    {"SlowCmIdDestroy",
     "[ 1.000000] a: cm_id=0000000000000001 timed out. state 1 -> 0, refcnt=2\n",
     Verdict::findings,
     {"warning log-hung-task cm_id ib_cm 1"}},
    {"SyzbotsInlinedFault",
     "Oops: 0000 [#1]\nRIP: 0010:list_empty include/linux/list.h:1 [inline]\n"
     "RIP: 0010:ucma_poll+0x1/0x2 drivers/infiniband/core/ucma.c:1\nCall Trace:\n do_poll+0x1/0x2 "
     "fs/select.c:1\n",
     Verdict::findings,
     {"error log-crash unknown rdma_ucm 1"}},
    {"InterruptedBystander",
     "WARNING: CPU: 0 PID: 1 at net/a.c:1 dev_watchdog+0x1/0x2\nCall Trace:\n <IRQ>\n call_timer_fn+0x1/0x2\n"
     " </IRQ>\n ib_uverbs_poll_cq+0x1/0x2 [ib_uverbs]\n",
     Verdict::clean,
     {"note log-warning other - 1"}},
    {"InterruptedCulprit",
     "BUG: soft lockup - CPU#0 stuck\nCall Trace:\n <IRQ>\n watchdog_timer_fn+0x1/0x2\n"
     " </IRQ>\n ib_uverbs_poll_cq+0x1/0x2 [ib_uverbs]\n",
     Verdict::findings,
     {"error log-crash unknown ib_uverbs 1"}},
    {"LustreAssertion",
     "LustreError: 1:0:(a.c:1:kiblnd_send()) LBUG\nCall Trace:\n[<0>] lbug_with_loc+0x1/0x2 [libcfs]\n"
     "[<0>] kiblnd_send+0x1/0x2 [ko2iblnd]\nKernel panic - not syncing: LBUG\n",
     Verdict::findings,
     {"error log-crash unknown ko2iblnd 1"}},
    {"CrashDump",
     "#0 [ffffb7c6cadfbc60] __crash_kexec at ffffffff81000001\n#1 [ffffb7c6cadfbc70] page_fault at "
     "ffffffff81000002\n"
     "    [exception RIP: ipoib_reap_ah+17]\n    RIP: ffffffffc0000001  RSP: ffffb7c6cadfbc80\n"
     "#2 [ffffb7c6cadfbc90] process_one_work at ffffffff81000003\n",
     Verdict::findings,
     {"error log-crash unknown ib_ipoib 1"}},
    {"SourceCode",
     "+\tpr_err(\"restrack: BUG: RESTRACK detected leak\");\n+\t\t\"a ref leak for index %d ref=%u\", i);\n",
     Verdict::not_observed,
     {}},
};

std::ostream& operator<<(std::ostream& out, const Case& test) { return out << test.name; }

class PartialReport : public testing::TestWithParam<Case> {};

TEST_P(PartialReport, GetsItsVerdict) {
  const Report report = explained(GetParam().log);
  EXPECT_EQ(brief(report), GetParam().findings);
  EXPECT_EQ(report.verdict(), GetParam().verdict);
}

INSTANTIATE_TEST_SUITE_P(Written, PartialReport, testing::ValuesIn(cases));

}  // namespace
}  // namespace rdmasan::explain
