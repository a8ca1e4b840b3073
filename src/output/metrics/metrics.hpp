#pragma once

#include <prometheus/metric_family.h>

#include "analysis/ledger/ledger.hpp"

namespace rdmasan {

// A running session's figures, in Prometheus's terms.
class Metrics {
 public:
  // Before the ledger has applied the event.
  void observe(const Event& event, const Ledger& ledger);
  std::vector<prometheus::MetricFamily> measure(const Ledger& ledger, const Report& report) const;

 private:
  static constexpr std::array latency_bounds{0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0};

  struct Latencies {
    std::array<std::uint64_t, latency_bounds.size() + 1> counts{};
    Time total{};
  };

  prometheus::MetricFamily latency_family(const Ledger& ledger) const;

  std::unordered_map<ObjectId, Time> disconnected_;
  std::map<NameId, Latencies> latencies_;  // by owner
};

}  // namespace rdmasan
