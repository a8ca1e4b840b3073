#include "output/metrics/endpoint.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <charconv>
#include <mutex>

#include "base/failure.hpp"

namespace rdmasan {
namespace {

// We check the address ourselves, because the server would take a bare port to mean every interface.
std::pair<std::string, std::uint16_t> parse_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "" : address.substr(0, colon);
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  in6_addr ignored{};
  const bool is_ip = host.starts_with('[') && host.ends_with(']')
                         ? ::inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &ignored) == 1
                         : ::inet_pton(AF_INET, host.c_str(), &ignored) == 1;
  std::uint16_t port = 0;
  const auto [end, error] =
      std::from_chars(address.data() + (colon + 1), address.data() + address.size(), port);
  if (!is_ip || error != std::errc() || *end != '\0') {
    throw Failure(fmt::format("--metrics {} is no address", address),
                  "give PORT for loopback, or IP:PORT, such as 0.0.0.0:9723 or [::]:9723", exit_code::usage);
  }
  return {host, port};
}

}  // namespace

struct MetricsEndpoint::Latest : prometheus::Collectable {
  std::vector<prometheus::MetricFamily> Collect() const override {
    const std::lock_guard lock(mutex);
    return families;
  }

  mutable std::mutex mutex;
  std::vector<prometheus::MetricFamily> families;
};

MetricsEndpoint::MetricsEndpoint(const std::string& address) : latest_(std::make_shared<Latest>()) {
  const auto [host, port] = parse_address(address);
  try {
    // An idle connection holds a thread until its request times out, hence many threads and a short timeout.
    exposer_ = std::make_unique<prometheus::Exposer>(
        std::vector<std::string>{"listening_ports", fmt::format("{}:{}", host, port), "num_threads", "16",
                                 "request_timeout_ms", "2000"});
  } catch (const std::runtime_error&) {
    throw Failure(fmt::format("cannot listen for metrics on {}:{}", host, port),
                  "choose a free port above 1023, and an address of this machine");
  }
  exposer_->RegisterCollectable(latest_);
  url_ = fmt::format("http://{}:{}/metrics", host, exposer_->GetListeningPorts().at(0));
}

void MetricsEndpoint::publish(std::vector<prometheus::MetricFamily> families) {
  const std::lock_guard lock(latest_->mutex);
  latest_->families = std::move(families);
}

}  // namespace rdmasan
