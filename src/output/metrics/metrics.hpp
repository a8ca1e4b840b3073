#pragma once

#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>

#include "analysis/ledger/ledger.hpp"

namespace rdmasan {

// Computes the Prometheus metrics of a running session.
class Metrics {
 public:
  // Call this before the ledger applies the event.
  void observe(const Event& event, const Ledger& ledger);
  std::vector<prometheus::MetricFamily> measure(const Ledger& ledger, const Report& report) const;

 private:
  std::unordered_map<ObjectId, Time> disconnected_;    // when each live cm_id was disconnected
  std::map<NameId, prometheus::Histogram> latencies_;  // by owner
};

}  // namespace rdmasan
