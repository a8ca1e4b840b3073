// The rules for what logs show. The readers in kernel/ and user/ say which of them a report belongs to.
#include "model/rules.hpp"

namespace rdmasan {

constexpr std::string_view unrelated = "A report with no reliable frame of RDMA code, which is only a note.";

const RuleEntry log_kmemleak_rule{
    .id = "log-kmemleak",
    .levels = "error, note",
    .summary = "kmemleak reported memory that RDMA code allocated",
    .fires = "An unreferenced object has a frame of the RDMA core, a driver or a protocol in its backtrace.",
    .spares = unrelated,
    .elsewhere = "logs",
};

const RuleEntry log_restrack_rule{
    .id = "log-restrack",
    .levels = "error, note",
    .summary = "The kernel's resource tracker was not empty when a device went",
    .fires = "The log has the WARNING in rdma_restrack_clean, or restrack's list of objects.",
    .spares = "A report that a `leak` or `destroy-busy` of the same session explains, which is only a note.",
    .elsewhere = "logs",
};

const RuleEntry log_warning_rule{
    .id = "log-warning",
    .levels = "error, note",
    .summary = "The kernel warned in RDMA code",
    .fires = "A WARNING has RDMA frames, or one of rxe's pools or a GID table was not empty at its end.",
    .spares = unrelated,
    .elsewhere = "logs",
};

const RuleEntry log_hung_task_rule{
    .id = "log-hung-task",
    .levels = "error, warning, note",
    .summary = "A task is blocked in RDMA code",
    .fires =
        "A hung task has RDMA frames, or a bare stack sleeps in an RDMA teardown. The kernel's own "
        "complaint of a slow destroy is a warning.",
    .spares = "A bare stack that sleeps anywhere else, as idle threads do.",
    .elsewhere = "logs",
};

const RuleEntry log_refcount_wait_rule{
    .id = "log-refcount-wait",
    .levels = "error, note",
    .summary = "RDMA code keeps a netdevice from going",
    .fires = "unregister_netdevice waits, and the reference tracker shows a stack with RDMA frames.",
    .spares = unrelated,
    .elsewhere = "logs",
};

const RuleEntry log_slab_rule{
    .id = "log-slab",
    .levels = "error, note",
    .summary = "A slab cache of RDMA code was destroyed with objects in it",
    .fires = "The cache's name, or the stack that destroys it, is that of an RDMA module.",
    .spares = unrelated,
    .elsewhere = "logs",
};

const RuleEntry log_oom_rule{
    .id = "log-oom",
    .levels = "warning, note",
    .summary = "An allocation failed in RDMA code",
    .fires =
        "A page, slab, vmalloc or swiotlb failure, or the OOM killer, has RDMA frames. That is no proof of "
        "a leak.",
    .spares = unrelated,
    .elsewhere = "logs",
};

const RuleEntry log_crash_rule{
    .id = "log-crash",
    .levels = "error, note",
    .summary = "The kernel crashed, or one of its checkers found a bug",
    .fires =
        "An oops, BUG, panic, KASAN, refcount or lockdep report has RDMA frames. During `watch` or `lab` "
        "such a report counts whatever its frames.",
    .spares = "During `watch` or `lab`, a lockup or stall, which a busy host can cause.",
    .elsewhere = "logs",
};

const RuleEntry log_driver_rule{
    .id = "log-driver",
    .levels = "warning, note",
    .summary = "A driver or protocol complained, with no stack",
    .fires =
        "An adapter has failed, or its firmware refused a command, ran out of something or did not answer. "
        "A protocol could not make an object, timed out, or had a work request fail.",
    .spares =
        "Flushes. A firmware command for no RDMA object, a refused connection, and a failure that libraries "
        "provoke to find a device's limits are only notes. During `watch` or `lab` a protocol's failed "
        "create "
        "is a note too, and its failed connections and work requests are left out.",
    .elsewhere = "logs",
};

const RuleEntry log_verb_rule{
    .id = "log-verb",
    .levels = "warning, note",
    .summary = "A program's log shows a failed verb, or a leak through libibverbs",
    .fires =
        "A line says that a verb or a work request failed, in the words of NCCL, UCX, libfabric, SPDK or "
        "Ceph, "
        "or with the verb's name. LeakSanitizer or Valgrind shows lost memory that a verb allocated.",
    .spares =
        "Source code, and lines of the info and debug levels. A flush, a feature that the device lacks, "
        "memory "
        "that is only possibly lost, and what rdma-core keeps for itself are only notes.",
    .elsewhere = "logs",
};

}  // namespace rdmasan
