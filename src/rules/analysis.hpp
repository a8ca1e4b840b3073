#pragma once

#include <memory>
#include <vector>

#include "rules/coverage.hpp"
#include "rules/queue_history.hpp"
#include "rules/rule.hpp"

namespace rdmasan {

// Events in, report out: the ledger with every rule on top.
class Analysis : public EventSink {
 public:
  Analysis();

  void accept(const Event& event) override;
  Report report() const;

  const Ledger& ledger() const { return ledger_; }
  const Coverage& coverage() const { return coverage_; }

 private:
  Ledger ledger_;
  Coverage coverage_;
  QueueHistory queues_;
  std::vector<std::unique_ptr<Rule>> rules_;
  std::array<std::vector<Rule*>, std::variant_size_v<Happening>> observers_;
};

}  // namespace rdmasan
