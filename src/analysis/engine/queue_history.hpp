#pragma once

#include <deque>

#include "analysis/ledger/ledger.hpp"
#include "model/report.hpp"

namespace rdmasan {

// Gives the report the work request counts of the live QPs, and of the last QPs that were destroyed.
class QueueHistory {
 public:
  void observe(const Released& event, const Ledger& ledger);
  void conclude(const Ledger& ledger, Report& report) const;

 private:
  std::deque<QueueLedger> destroyed_;
};

}  // namespace rdmasan
