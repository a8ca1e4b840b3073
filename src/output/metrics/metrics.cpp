#include "output/metrics/metrics.hpp"

#include "base/text.hpp"
#include "model/rules.hpp"

namespace rdmasan {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;
using Samples = std::map<std::vector<std::string>, std::uint64_t>;  // the key is the labels' values

const std::vector latency_bounds{0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0};

MetricFamily family(const std::string& name, std::string help, const std::vector<std::string>& labels,
                    const Samples& samples) {
  MetricFamily family{"rdmasan_" + name, std::move(help),
                      name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge};
  for (const auto& [values, count] : samples) {
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    for (std::size_t i = 0; i < labels.size(); ++i) metric.label.push_back({labels[i], printable(values[i])});
    metric.counter.value = metric.gauge.value = static_cast<double>(count);
  }
  return family;
}

MetricFamily single(const std::string& name, std::string help, std::uint64_t value) {
  return family(name, std::move(help), {}, Samples{{std::vector<std::string>(), value}});
}

}  // namespace

void Metrics::observe(const Event& event, const Ledger& ledger) {
  if (const auto* changed = std::get_if<CmStateChanged>(&event.what)) {
    if (changed->state == CmState::disconnected && ledger.find(changed->object) != nullptr)
      disconnected_.try_emplace(changed->object, event.time);
  } else if (const auto* released = std::get_if<Released>(&event.what)) {
    const auto since = disconnected_.extract(released->object);
    if (!since) return;
    const NameId owner = ledger.find(released->object)->owner;
    latencies_.try_emplace(owner, latency_bounds).first->second.Observe(seconds(event.time - since.mapped()));
  }
}

std::vector<MetricFamily> Metrics::measure(const Ledger& ledger, const Report& report) const {
  struct Held {
    std::uint64_t objects = 0, bytes = 0, waiting = 0;
  };
  std::map<std::tuple<DeviceId, Resource, NameId>, Held> holdings;
  std::uint64_t uncertain = 0;
  for (const auto& [id, object] : ledger.objects()) {
    if (ledger.process_end(object.process) != nullptr)
      continue;  // the kernel freed it when its process ended
    // After lost events, `watch` asks netlink which objects are still alive. That cannot settle an object
    // that netlink does not list, or one whose device is gone.
    if ((!object.has(trait::listed) || ledger.device(object.device).freed) &&
        ledger.may_have_lost_release(object)) {
      ++uncertain;
      continue;
    }
    Held& holding = holdings[{object.device, object.resource, object.owner}];
    ++holding.objects;
    holding.bytes += object.pinned_bytes();
    holding.waiting += disconnected_.count(id);
  }
  Samples live, pinned, waiting, findings;
  for (const auto& [key, holding] : holdings) {
    const auto [device_id, resource, owner_id] = key;
    const std::string& device = ledger.names().text(ledger.device(device_id).name);
    const std::string& owner = ledger.names().text(owner_id);
    live[{device, std::string(info(resource).id), owner}] += holding.objects;
    if (resource == Resource::mr && ledger.session().start.space == Space::user)
      pinned[{device, owner}] += holding.bytes;
    if (resource == Resource::cm_id) waiting[{device, owner}] += holding.waiting;
  }
  for (const Finding& finding : report.findings) {
    if (!finding.suppressed) ++findings[{finding.rule->id, std::string(to_string(finding.severity))}];
  }
  MetricFamily latency{"rdmasan_release_latency_seconds",
                       "From a connection's disconnect to the release of its cm_id", MetricType::Histogram};
  for (const auto& [owner, histogram] : latencies_)
    latency.metric.emplace_back(histogram.Collect()).label = {
        {"owner", printable(ledger.names().text(owner))}};
  return {family("live_objects", "RDMA objects that are alive", {"device", "kind", "owner"}, live),
          family("pinned_bytes", "Process memory that live MRs pin", {"device", "owner"}, pinned),
          family("connections_awaiting_release", "Disconnected cm_ids that are still alive",
                 {"device", "owner"}, waiting),
          latency,
          family("findings", "Findings so far that are not suppressed", {"rule", "severity"}, findings),
          single("uncertain_objects", "RDMA objects whose release may be among lost events", uncertain),
          single("objects_created_total", "RDMA objects created", report.observed.created),
          single("objects_released_total", "RDMA objects released", report.observed.destroyed),
          single("lost_events_total", "Events that were lost", report.observed.lost_events)};
}

}  // namespace rdmasan
