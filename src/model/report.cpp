#include "model/report.hpp"

#include <algorithm>
#include <map>

namespace rdmasan {
namespace {

void add_missing(std::vector<std::string>& list, const std::vector<std::string>& more) {
  for (const std::string& item : more) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
  }
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  switch (verdict) {
    case Verdict::clean: return "clean";
    case Verdict::not_observed: return "not-observed";
    case Verdict::incomplete: return "incomplete";
    case Verdict::findings: break;
  }
  return "findings";
}

Verdict Report::verdict() const {
  if (count(Severity::error) + count(Severity::warning) > 0) return Verdict::findings;
  if (bypassed) return Verdict::not_observed;
  if (!incomplete_reasons.empty()) return Verdict::incomplete;
  return not_observed ? Verdict::not_observed : Verdict::clean;
}

std::size_t Report::count(Severity severity) const {
  return std::count_if(findings.begin(), findings.end(),
                       [&](const Finding& f) { return f.severity == severity && !f.suppressed; });
}

void arrange(std::vector<Finding>& findings) {
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.severity > b.severity; });
  std::multimap<std::optional<int>, Finding*> effects;
  for (Finding& finding : findings) effects.emplace(finding.caused_by, &finding);

  std::vector<Finding> arranged;
  const auto place = [&](const auto& self, std::optional<int> old_cause, std::optional<int> cause) -> void {
    for (auto [entry, end] = effects.equal_range(old_cause); entry != end; ++entry) {
      const int old_id = entry->second->id;
      Finding& finding = arranged.emplace_back(std::move(*entry->second));
      finding.id = static_cast<int>(arranged.size());
      finding.caused_by = cause;
      finding.fingerprint = fingerprint_of(finding);
      self(self, old_id, finding.id);
    }
  };
  place(place, std::nullopt, std::nullopt);
  findings = std::move(arranged);
}

void merge(Report& report, Report other) {
  const int shift = static_cast<int>(report.findings.size());
  for (Finding& finding : other.findings) {
    finding.id += shift;
    if (finding.caused_by) *finding.caused_by += shift;
    report.findings.push_back(std::move(finding));
  }
  arrange(report.findings);
  report.timed_out |= other.timed_out;
  report.queues.insert(report.queues.end(), other.queues.begin(), other.queues.end());
  add_missing(report.incomplete_reasons, other.incomplete_reasons);
  add_missing(report.observed.unchecked, other.observed.unchecked);
  if (other.bypassed || (!other.not_observed && !report.bypassed)) report.not_observed = other.not_observed;
  report.bypassed |= other.bypassed;
  report.observed.created += other.observed.created;
  report.observed.destroyed += other.observed.destroyed;
  report.observed.preexisting += other.observed.preexisting;
  report.observed.lost_events += other.observed.lost_events;
}

}  // namespace rdmasan
