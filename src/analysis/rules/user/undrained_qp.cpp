// The check of `undrained-qp` in a program. The descriptor is in ../common/undrained_qp.cpp.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/support/anomalies.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

// Dropping sends is harmless if their CQ is destroyed too, so they count only once the CQ is used again.
class LostSends : public Anomalies {
 public:
  LostSends() : Anomalies({Anomaly::sends_lost, Anomaly::dead_qp_completed}) {}

  std::uint64_t interests() const override { return events<AnomalySeen, Released>(); }

  void observe(const Event& event, const Ledger& ledger) override {
    if (const auto* released = std::get_if<Released>(&event.what)) return on_release(*released, ledger);
    const auto& seen = std::get<AnomalySeen>(event.what);
    if (seen.anomaly == Anomaly::dead_qp_completed) return Anomalies::observe(event, ledger);
    if (seen.anomaly == Anomaly::cq_lived_on) {
      for (const StackId site : waiting_on_cq_[seen.object]) lost_[site].cq_lived_on = true;
      waiting_on_cq_.erase(seen.object);
    }
    const Object* qp = ledger.find(seen.object);
    if (qp == nullptr) return;
    if (seen.anomaly == Anomaly::lost_send_collected) ++lost_[qp->stack].collected;
    if (seen.anomaly != Anomaly::sends_lost) return;
    Site& site = lost_[qp->stack];
    if (site.lost.count++ == 0) {
      site.lost = {seen, *qp, 1};
      if (const QueueCounted* counts = ledger.queue(qp->id)) site.counts = *counts;
    }
    waiting_on_cq_[seen.other].insert(qp->stack);
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    const auto is_reported = [&](StackId stack) {
      const auto entry = lost_.find(stack);
      return entry != lost_.end() && entry->second.cq_lived_on &&
             entry->second.lost.count > entry->second.collected;
    };
    for (const auto& [stack, site] : lost_) {
      if (!is_reported(stack)) continue;
      const auto [sends, by_reset] = UncollectedSends::of(site.lost.first);
      Finding finding =
          about_queue(Severity::warning, site.lost, ledger, by_reset ? "reset in" : "destroyed in");
      finding.message = fmt::format("{} {} {} with {} uncollected, and went on using its CQ",
                                    owner_text(finding), by_reset ? "reset" : "destroyed",
                                    objects_text(finding), counted(sends, "signaled send"));
      if (site.counts) {
        add_work_counts(finding, *site.counts);
      } else {
        finding.details.emplace_back("outstanding", integer(sends));
      }
      finding.hint =
          "their completions may never come; move the QP to the error state, and poll its flushes first";
      findings.push_back(std::move(finding));
    }
    std::vector<Finding> late;
    Anomalies::conclude(ledger, late);
    for (Finding& finding : late) {
      const auto same_site = [&](const auto& entry) {
        return is_reported(entry.first) && ledger.stack(entry.first) == finding.stacks.at(1).stack;
      };
      if (std::ranges::none_of(lost_, same_site)) findings.push_back(std::move(finding));
    }
    for (const auto& [stack, site] : unpolled_flushes_) {
      if (is_reported(stack)) continue;
      Finding finding = about_queue(Severity::note, site.lost, ledger, "destroyed in");
      finding.message =
          fmt::format("{} destroyed {} without polling its flushed work, which is usually harmless",
                      owner_text(finding), objects_text(finding));
      add_work_counts(finding, *site.counts);
      findings.push_back(std::move(finding));
    }
  }

 private:
  struct Site {
    AnomalySite lost;
    std::optional<QueueCounted> counts;
    std::uint64_t collected = 0;  // the sends whose completions did come after a reset
    bool cq_lived_on = false;
  };

  void on_release(const Released& event, const Ledger& ledger) {
    waiting_on_cq_.erase(event.object);
    const QueueCounted* counts = ledger.queue(event.object);
    if (counts == nullptr || !counts->in_error || !counts->sends_exact ||
        counts->outstanding_sends() + counts->outstanding_receives() == 0)
      return;
    const Object& qp = *ledger.find(event.object);
    ++unpolled_flushes_.try_emplace(qp.stack, Site{{{.stack = event.stack}, qp}, *counts})
          .first->second.lost.count;
  }

  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override {
    if (site.first.other_created == StackId::none) return std::nullopt;
    Finding finding = about_other(Severity::warning, site, ledger, "polled in");
    finding.message =
        fmt::format("{} polled a completion of a queue pair that it had destroyed", owner_text(finding));
    add_stack(finding, "destroyed", "and destroyed in", site.first.other_ended, ledger);
    finding.hint =
        "some adapters drop such completions, and an SRQ's buffers with them; drain the QP before destroying "
        "it";
    return finding;
  }

  // The stacks in these three are the creation stacks of QPs.
  std::map<StackId, Site> lost_;
  std::map<StackId, Site> unpolled_flushes_;
  std::map<ObjectId, std::set<StackId>> waiting_on_cq_;
};

}  // namespace

std::unique_ptr<Rule> make_user_undrained_qp() { return make_rule<LostSends>(); }

}  // namespace rdmasan
