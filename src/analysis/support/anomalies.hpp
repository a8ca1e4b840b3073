#pragma once

#include <map>
#include <optional>
#include <set>

#include "analysis/engine/rule.hpp"

namespace rdmasan {

// The same anomaly on the objects of one creation site.
struct AnomalySite {
  AnomalySeen first;
  std::optional<Object> object;  // as it was then
  std::uint64_t count = 0;
  Time time{};                   // of the first
  std::vector<ObjectId> queues;  // the first few
};

// What the rules of a program's data path have in common.
class Anomalies : public Rule {
 public:
  std::uint64_t interests() const override { return events<AnomalySeen>(); }
  void observe(const Event& event, const Ledger& ledger) override;
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override;

 protected:
  explicit Anomalies(std::set<Anomaly> kinds) : kinds_(std::move(kinds)) {}

  bool site_has(const AnomalySite& site, Anomaly anomaly) const;

  // About the queue, with the stack that showed the anomaly first. The owner is whoever made that call.
  static Finding about_queue(std::string_view rule, Severity severity, const AnomalySite& site,
                             const Ledger& ledger, std::string_view caption = "posted in");
  // The same, but about the MR or AH, if there is one.
  static Finding about_other(std::string_view rule, Severity severity, const AnomalySite& site,
                             const Ledger& ledger, std::string_view caption = "posted in");

 private:
  virtual std::optional<Finding> describe(const AnomalySite& site, const Ledger& ledger) const = 0;

  std::set<Anomaly> kinds_;
  std::map<std::tuple<StackId, Anomaly, StackId>, AnomalySite> sites_;
};

}  // namespace rdmasan
