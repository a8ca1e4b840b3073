#include "explain/causes.hpp"

#include <algorithm>

#include "explain/kernel/words.hpp"
#include "model/rules.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t max_causes = 64;
// These are in seconds. A hung task is reported some minutes after it has begun to wait.
constexpr double longest_outage = 3600;
constexpr double longest_unwinding = 2;

// "mlx5" of mlx5_core and mlx5_ib.
std::string_view family_of(std::string_view driver) { return driver.substr(0, driver.find('_')); }

// An adapter goes by its PCI address in some lines and by its name in others, so only two addresses can
// differ.
bool may_share_adapter(const Causes::Cause& cause, const Diagnosis& report) {
  const std::vector<std::string>& devices = report.finding.devices;
  if (!devices.empty() && is_pci_address(devices[0]) && is_pci_address(cause.device) &&
      devices[0] != cause.device)
    return false;
  if (!devices.empty() && (devices[0].starts_with("rxe") || devices[0].starts_with("siw"))) return false;
  return report.driver.empty() || family_of(report.driver) == family_of(cause.driver);
}

bool leads_to(const Causes::Cause& cause, const Diagnosis& report) {
  const double delay = cause.time && report.time ? *report.time - *cause.time : 0;
  if (delay < 0) return false;
  const Finding& finding = report.finding;
  const bool is_complaint = finding.rule == &log_driver_rule;
  switch (cause.upset) {
    case Upset::oops: return finding.rule == &log_hung_task_rule && finding.symptom == Symptom::blocked;
    case Upset::device_failed:
      return report.upset != Upset::device_failed && (is_complaint || finding.symptom != Symptom::none) &&
             delay <= longest_outage && may_share_adapter(cause, report);
    default:
      // Each layer that a firmware's refusal passes through may print a line of its own.
      return report.upset == Upset::none && cause.operation.resource != Resource::unknown &&
             report.operation == cause.operation && delay <= longest_unwinding &&
             may_share_adapter(cause, report);
  }
}

}  // namespace

Causes::Cause Causes::cause_in(const Diagnosis& diagnosis) {
  const std::vector<std::string>& devices = diagnosis.finding.devices;
  const bool is_origin = diagnosis.finding.severity != Severity::note && !diagnosis.finding.caused_by;
  return {.upset = is_origin ? diagnosis.upset : Upset::none,
          .time = diagnosis.time,
          .driver = diagnosis.driver,
          .device = devices.empty() ? "" : devices.front(),
          .operation = diagnosis.operation};
}

void Causes::remember(Cause cause) {
  if (cause.upset == Upset::none) return;
  std::erase_if(causes_, [&](const Cause& known) { return known.finding == cause.finding; });
  if (causes_.size() == max_causes) causes_.erase(causes_.begin());
  causes_.push_back(std::move(cause));
}

const Causes::Cause* Causes::behind(const Diagnosis& report) const {
  const bool is_footnote = report.upset == Upset::device_detail || report.upset == Upset::device_recovered;
  const auto cause = std::find_if(causes_.rbegin(), causes_.rend(), [&](const Cause& known) {
    return (!is_footnote || known.upset == Upset::device_failed) && leads_to(known, report);
  });
  return cause == causes_.rend() ? nullptr : &*cause;
}

void Causes::forget(const Cause& cause) { causes_.erase(causes_.begin() + (&cause - causes_.data())); }

}  // namespace rdmasan::explain
