#pragma once

#include <memory>
#include <vector>

#include "analysis/engine/coverage.hpp"
#include "analysis/engine/endpoints.hpp"
#include "analysis/engine/history_recorder.hpp"
#include "analysis/engine/kernel_log.hpp"
#include "analysis/engine/queue_history.hpp"
#include "analysis/engine/rule.hpp"
#include "analysis/engine/test_markers.hpp"
#include "analysis/rules/common/gained.hpp"

namespace rdmasan {

// Turns a session's events into a report. It keeps the ledger, and runs the rules of that domain.
class Analysis : public EventSink {
 public:
  explicit Analysis(std::optional<Since> since = {});

  void accept(const Event& event) override;
  Report report() const;
  // Is quicker than `report`, because it leaves out the lists of what is alive, the queues and the history.
  Report judge() const;

  const Ledger& ledger() const { return ledger_; }
  const Coverage& coverage() const { return coverage_; }

 private:
  void start_rules(Space space);
  void add(const RuleEntry& entry, std::unique_ptr<Rule> rule);

  std::optional<Since> since_;
  Ledger ledger_;
  Coverage coverage_;
  QueueHistory queues_;
  HistoryRecorder history_;
  Endpoints endpoints_;
  KernelLog kernel_log_;
  TestMarkers tests_;
  std::vector<std::pair<const RuleEntry*, std::unique_ptr<Rule>>> rules_;
  std::array<std::vector<Rule*>, std::variant_size_v<EventPayload>> observers_;  // by type of event
};

}  // namespace rdmasan
