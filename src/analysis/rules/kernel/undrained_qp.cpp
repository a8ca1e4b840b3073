// The check of `undrained-qp` in the kernel. The descriptor is in ../common/undrained_qp.cpp.
#include <fmt/core.h>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

// Stock RDS on 6.12 polls its flushes only on a retry after a second.
constexpr Time flush_grace = std::chrono::seconds(5);
// Where the kernel may have skipped probes, fewer outstanding receives than this may be a counting error.
constexpr std::uint64_t min_inexact_outstanding = 16;

enum class Loss : std::uint8_t { flushes_unpolled, destroyed_with_flushes, destroyed_with_sends };

// Returns whether the QP has receives to flush, and nobody has polled any of them.
bool has_unpolled_flushes(const QueueCounted& counts) {
  return counts.in_error && counts.receives.flushed == 0 &&
         counts.outstanding_receives() >= (counts.receives_exact ? 1 : min_inexact_outstanding);
}

class UndrainedQp : public Rule {
 public:
  std::uint64_t interests() const override { return events<Released>(); }

  void observe(const Event& event, const Ledger& ledger) override {
    const auto& released = std::get<Released>(event.what);
    const QueueCounted* counts = ledger.queue(released.object);
    const Object* qp = counts != nullptr ? ledger.find(released.object) : nullptr;
    if (qp == nullptr || !is_judged(*qp, ledger)) return;
    // Many owners destroy a QP with receives posted, and free the buffers themselves. If the core polls the
    // CQ, unpolled flushes may only mean that the destroy won a harmless race with the poller.
    if (counts->outstanding_sends() > 0 && counts->sends_exact) {
      add(destroyed_, Loss::destroyed_with_sends, *qp, *counts, released.stack);
    } else if (counts->self_polled && counts->flushes_exact && has_unpolled_flushes(*counts)) {
      add(destroyed_, Loss::destroyed_with_flushes, *qp, *counts, released.stack);
    }
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    Sites sites = destroyed_;
    for (const auto& [id, counts] : ledger.queues()) {
      const Object& qp = *ledger.find(id);
      if (is_judged(qp, ledger) && has_unpolled_flushes(counts) &&
          ledger.now() - counts.failed >= flush_grace) {
        add(sites, Loss::flushes_unpolled, qp, counts, StackId::none);
      }
    }
    for (const auto& [key, site] : sites) findings.push_back(describe(key.first, site, ledger));
  }

 private:
  struct Site {
    Object qp;
    QueueCounted counts;
    StackId destroyed{};
    std::uint64_t count = 0;
  };
  using Sites = std::map<std::pair<Loss, StackId>, Site>;

  // The MAD layer frees its receive list itself.
  static bool is_judged(const Object& qp, const Ledger& ledger) {
    return !is_core_module(ledger.owner_name(qp));
  }

  static void add(Sites& sites, Loss loss, const Object& qp, const QueueCounted& counts, StackId destroyed) {
    ++sites.try_emplace({loss, qp.stack}, Site{qp, counts, destroyed}).first->second.count;
  }

  static Finding describe(Loss loss, const Site& site, const Ledger& ledger) {
    Finding finding = finding_about(Severity::warning, {&site.qp}, ledger);
    finding.count = site.count;
    finding.is_urgent = loss == Loss::flushes_unpolled;
    if (loss == Loss::destroyed_with_sends) {
      finding.message =
          fmt::format("{} destroyed {} with {} never polled", owner_text(finding), objects_text(finding),
                      counted(site.counts.outstanding_sends(), "signaled send"));
      // ib_drain_sq waits for a callback, which an owner that polls for itself would never make.
      finding.hint =
          site.counts.self_polled
              ? "their completions are lost; move the QP to the error state, and poll its flushes first"
              : "their callbacks never run; drain the send queue with ib_drain_sq or ib_drain_qp first, "
                "but not from a completion handler";
    } else {
      finding.message =
          fmt::format("{} does not poll {} of {} in the error state", owner_text(finding),
                      counted(site.counts.outstanding_receives(), "flushed receive"), objects_text(finding));
      finding.hint = "a disconnect only flushes the ring; it is drained when somebody polls the receive CQ";
    }
    add_work_counts(finding, site.counts);
    if (loss != Loss::flushes_unpolled)
      add_stack(finding, "destroyed", "destroyed in", site.destroyed, ledger);
    return finding;
  }

  Sites destroyed_;
};

}  // namespace

std::unique_ptr<Rule> make_kernel_undrained_qp() { return make_rule<UndrainedQp>(); }

}  // namespace rdmasan
