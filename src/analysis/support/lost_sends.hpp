#pragma once

#include <map>

#include "analysis/support/anomalies.hpp"

namespace rdmasan {

// The user-space half of `undrained-qp`. Dropping sends is harmless where their CQ goes too, so they count
// only once the CQ is used again.
class LostSends : public Anomalies {
 public:
  LostSends() : Anomalies({Anomaly::sends_lost, Anomaly::dead_qp_completed}) {}

  std::uint64_t interests() const override { return events<AnomalySeen, Released>(); }
  void observe(const Event& event, const Ledger& ledger) override;
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override;

 private:
  struct Site {
    AnomalySite lost;
    std::optional<QueueCounted> counts;
    std::uint64_t collected = 0;  // after a reset, as it turned out
    bool cq_lived_on = false;
  };

  std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const override;
  void on_release(const Released& event, const Ledger& ledger);

  std::map<StackId, Site> lost_;  // by the QP's creation stack, as are the next
  std::map<StackId, Site> unpolled_flushes_;
  std::map<ObjectId, std::set<StackId>> waiting_on_cq_;
};

}  // namespace rdmasan
