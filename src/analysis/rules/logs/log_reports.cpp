// What the kernel itself printed. One Rule serves all of these ids, because `explain` distinguishes them.
#include "analysis/engine/rule.hpp"
#include "explain/explainer.hpp"

namespace rdmasan {
namespace {

class KernelReports : public Rule {
 public:
  std::uint64_t interests() const override { return events<KernelMessage>(); }

  void observe(const Event& event, const Ledger& /*ledger*/) override {
    if (const auto* message = std::get_if<KernelMessage>(&event.what)) explainer_.read_message(message->text);
  }

  void conclude(const Ledger& /*ledger*/, std::vector<Finding>& findings) const override {
    // Findings will be numbered by their place in the list.
    const int before = static_cast<int>(findings.size());
    for (Finding& finding : explainer_.report().findings) {
      if (finding.caused_by) *finding.caused_by += before;
      findings.push_back(std::move(finding));
    }
  }

  bool groups_for_itself() const override { return true; }

 private:
  explain::Explainer explainer_{explain::Origin::own_session};
};

constexpr std::string_view unrelated = "A report with no reliable frame of RDMA code, which is a note.";

}  // namespace

extern const RuleEntry log_kmemleak_rule{
    .id = "log-kmemleak",
    .where = "logs",
    .levels = "error",
    .summary = "kmemleak reported memory that RDMA code allocated",
    .fires = "An unreferenced object has a frame of the RDMA core, a driver or a protocol in its backtrace.",
    .spares = unrelated};

extern const RuleEntry log_restrack_rule{
    .id = "log-restrack",
    .where = "logs",
    .levels = "error",
    .summary = "The kernel's resource tracker was not empty when a device went",
    .fires = "The log has the WARNING in rdma_restrack_clean, or restrack's list of objects.",
    .spares = "One that a `leak` or `destroy-busy` of the same session explains, which is a note beside it."};

extern const RuleEntry log_warning_rule{
    .id = "log-warning",
    .where = "logs",
    .levels = "error",
    .summary = "The kernel warned in RDMA code",
    .fires = "A WARNING has RDMA frames, or one of rxe's pools or a GID table was not empty at its end.",
    .spares = unrelated};

extern const RuleEntry log_hung_task_rule{
    .id = "log-hung-task",
    .where = "logs",
    .levels = "error",
    .summary = "A task is blocked in RDMA code",
    .fires = "A hung task has RDMA frames, or a bare stack sleeps in an RDMA teardown.",
    .spares = "A bare stack that sleeps anywhere else, as idle threads do."};

extern const RuleEntry log_refcount_wait_rule{
    .id = "log-refcount-wait",
    .where = "logs",
    .levels = "error",
    .summary = "RDMA code keeps a netdevice from going",
    .fires = "unregister_netdevice waits, and the reference tracker shows a stack with RDMA frames.",
    .spares = unrelated};

extern const RuleEntry log_slab_rule{
    .id = "log-slab",
    .where = "logs",
    .levels = "error",
    .summary = "A slab cache of RDMA code was destroyed with objects in it",
    .fires = "The cache's name, or the stack that destroys it, is that of an RDMA module.",
    .spares = unrelated};

extern const RuleEntry log_oom_rule{.id = "log-oom",
                                    .where = "logs",
                                    .levels = "warning",
                                    .summary = "An allocation failed in RDMA code",
                                    .fires =
                                        "A page, slab, vmalloc or swiotlb failure, or the OOM killer, has "
                                        "RDMA frames. That is no proof of a leak.",
                                    .spares = unrelated};

extern const RuleEntry log_crash_rule{
    .id = "log-crash",
    .where = "logs",
    .levels = "error",
    .summary = "The kernel crashed, or one of its checkers found a bug",
    .fires =
        "An oops, BUG, panic, KASAN, refcount or lockdep report has RDMA frames. During `watch` or `lab` it "
        "counts whatever its frames.",
    .spares = "During `watch` or `lab`, a lockup or stall, which a busy host can cause.",
    .make = make_rule<KernelReports>};

}  // namespace rdmasan
