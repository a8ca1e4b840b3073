#include "analysis/support/anomalies.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/support/evidence.hpp"

namespace rdmasan {
namespace {

// A key is unique only on its device. So the MR is the one meant only if its process and device have the peer
// of the QP.
bool peer_has_mr(const AnomalySeen& seen, const Ledger& ledger) {
  const Route* route = ledger.route(seen.object);
  const Object* mr = ledger.find(seen.other);
  if (route == nullptr || mr == nullptr || ledger.process_end(mr->process) != nullptr) return false;
  const Route back{route->peer_address, route->peer_number, route->address, route->number};
  return std::ranges::any_of(ledger.objects(), [&](const auto& entry) {
    const Object& qp = entry.second;
    if (qp.number != back.number || qp.process != mr->process || qp.device != mr->device) return false;
    const Route* of_peer = ledger.route(qp.id);
    return of_peer != nullptr && *of_peer == back;
  });
}

}  // namespace

void Anomalies::observe(const Event& event, const Ledger& ledger) {
  const auto& seen = std::get<AnomalySeen>(event.what);
  if (!kinds_.contains(seen.anomaly)) return;
  const bool is_remote =
      seen.anomaly == Anomaly::stale_remote_key || seen.anomaly == Anomaly::remote_beyond_block;
  if (is_remote && !peer_has_mr(seen, ledger)) return;
  const Object* object = ledger.find(seen.object);
  const AnomalySite first{seen, object != nullptr ? std::optional(*object) : std::nullopt, 0, event.time};
  AnomalySite& site =
      sites_
          .try_emplace({object != nullptr ? object->stack : StackId::none, seen.anomaly, seen.other_created},
                       first)
          .first->second;
  if (const Route* route = ledger.route(seen.object); site.count++ == 0 && route != nullptr)
    site.route = *route;
  constexpr std::size_t max_queues_kept = 64;
  if (site.queues.size() < max_queues_kept) site.queues.push_back(seen.object);
}

void Anomalies::conclude(const Ledger& ledger, std::vector<Finding>& findings) const {
  for (const auto& [key, site] : sites_) {
    if (auto finding = describe(site, ledger)) findings.push_back(std::move(*finding));
  }
}

bool Anomalies::site_has(const AnomalySite& site, Anomaly anomaly) const {
  return site.object && sites_.contains({site.object->stack, anomaly, StackId::none});
}

Finding Anomalies::about_queue(Severity severity, const AnomalySite& site, const Ledger& ledger,
                               std::string_view caption) {
  Finding finding = finding_in_call(severity, site.object ? site.object->resource : Resource::qp,
                                    site.first.process, std::string(caption), site.first.stack, ledger);
  finding.count = site.count;
  finding.moment = site.time;
  finding.queues = site.queues;
  if (site.object && finding.pids.empty()) add_pid(finding, site.object->task, ledger);
  if (!site.object) return finding;
  finding.devices = {ledger.device_name(site.object->device)};
  if (finding.resource == Resource::qp)
    finding.details.emplace_back("qp_num", std::int64_t{site.object->number});
  add_creation_stack(finding, *site.object, "created",
                     fmt::format("the {} was created", info(finding.resource).short_noun), ledger);
  return finding;
}

Finding Anomalies::about_other(Severity severity, const AnomalySite& site, const Ledger& ledger,
                               std::string_view caption) {
  Finding finding = about_queue(severity, site, ledger, caption);
  if (site.first.other_created == StackId::none) return finding;
  finding.resource = site.first.other_resource;
  finding.details.emplace_back("object", integer(site.first.other));
  finding.stacks.resize(1);
  add_stack(finding, "created", fmt::format("the {} was created in", info(finding.resource).short_noun),
            site.first.other_created, ledger);
  return finding;
}

}  // namespace rdmasan
