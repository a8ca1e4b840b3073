#pragma once

#include <memory>
#include <vector>

#include "analysis/engine/coverage.hpp"
#include "analysis/engine/history_recorder.hpp"
#include "analysis/engine/queue_history.hpp"
#include "analysis/engine/rule.hpp"
#include "analysis/rules/common/gained.hpp"

namespace rdmasan {

// Events in, report out: the ledger with every rule on top.
class Analysis : public EventSink {
 public:
  explicit Analysis(std::optional<Since> since = {});

  void accept(const Event& event) override;
  Report report() const;

  const Ledger& ledger() const { return ledger_; }
  const Coverage& coverage() const { return coverage_; }

 private:
  void add(std::unique_ptr<Rule> rule);

  Ledger ledger_;
  Coverage coverage_;
  QueueHistory queues_;
  HistoryRecorder history_;
  std::vector<std::unique_ptr<Rule>> rules_;
  std::array<std::vector<Rule*>, std::variant_size_v<EventPayload>> observers_;
};

}  // namespace rdmasan
