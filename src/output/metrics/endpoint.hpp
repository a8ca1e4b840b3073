#pragma once

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <memory>

namespace rdmasan {

// An HTTP server, with threads of its own, that serves the latest published metrics at /metrics.
class MetricsEndpoint {
 public:
  // The address is PORT, :PORT, IP:PORT or [IPv6]:PORT. The first two mean loopback.
  explicit MetricsEndpoint(const std::string& address);

  void publish(std::vector<prometheus::MetricFamily> families);
  const std::string& url() const { return url_; }

 private:
  struct Latest;

  std::shared_ptr<Latest> latest_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::string url_;
};

}  // namespace rdmasan
