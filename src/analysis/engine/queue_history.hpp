#pragma once

#include <deque>

#include "analysis/ledger/ledger.hpp"
#include "model/report.hpp"

namespace rdmasan {

// The work ledgers for the report: of the live QPs, and of the last that were destroyed.
class QueueHistory {
 public:
  void observe(const Released& event, const Ledger& ledger);
  void conclude(const Ledger& ledger, Report& report) const;

 private:
  std::deque<QueueLedger> destroyed_;
};

}  // namespace rdmasan
