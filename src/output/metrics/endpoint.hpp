#pragma once

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <memory>

namespace rdmasan {

// Serves the last figures that were published at /metrics, from threads of its own.
class MetricsEndpoint {
 public:
  // PORT, :PORT, IP:PORT or [IPv6]:PORT.
  explicit MetricsEndpoint(const std::string& address);

  void publish(std::vector<prometheus::MetricFamily> families);
  const std::string& url() const { return url_; }

 private:
  class Latest;

  std::shared_ptr<Latest> latest_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::string url_;
};

}  // namespace rdmasan
