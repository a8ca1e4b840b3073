#include "analysis/engine/kernel_log.hpp"

#include <algorithm>

#include "model/kernel_names.hpp"
#include "model/rules.hpp"

namespace rdmasan {
namespace {

bool holds(const auto& items, const auto& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

bool is_being_removed(DeviceId device, const Ledger& ledger) {
  return ledger.device(device).freed || ledger.has_open_call([&](const CallEntered& call) {
    return call.call == Call::remove_device && call.device == device;
  });
}

// The core and the drivers complain about anybody's objects, but a protocol only complains about its own.
bool speaks_for(const std::string& module, const Finding& cause, const Ledger& ledger) {
  const auto is_in_stack = [&](const LabelledStack& labelled) {
    return std::ranges::any_of(labelled.stack, [&](const Frame& f) { return f.module == module; });
  };
  return module.empty() || module == cause.owner || is_core_module(module) ||
         std::ranges::any_of(cause.stacks, is_in_stack) || ledger.is_driver_of(module, cause.devices);
}

bool could_explain(const Finding& cause, const Finding& report, const Ledger& ledger) {
  if (!report.devices.empty() && !holds(cause.devices, report.devices.front())) return false;
  if (!speaks_for(report.owner, cause, ledger)) return false;
  const auto holding_gids = {Resource::gid, Resource::qp, Resource::ah, Resource::cm_id};
  if (report.resource == Resource::gid && !holds(holding_gids, cause.resource)) return false;
  // A reference keeps nothing else alive, and only one on a device blocks anything.
  if (is_reference(cause.resource) &&
      cause.resource != (report.symptom == Symptom::blocked ? Resource::device : report.resource))
    return false;
  // The kernel only looks for leftovers when a device is removed or a module is unloaded.
  return report.symptom != Symptom::leftovers || cause.rule == &stuck_teardown_rule ||
         std::ranges::any_of(cause.objects, [&](ObjectId id) {
           const Object* object = ledger.find(id);
           return object != nullptr && (is_being_removed(object->device, ledger) ||
                                        (report.owner == cause.owner && ledger.owner_unloaded(*object)));
         });
}

// Returns a finding of the likeliest rule, about the report's kind of resource if there is such a one.
const Finding* cause_of(const Finding& report, const std::vector<Finding>& findings, const Ledger& ledger) {
  const Finding* cause = nullptr;
  std::pair<int, bool> best;
  for (const Finding& finding : findings) {
    const auto likelihood = finding.rule->explains.find(report.symptom);
    // Warnings count: a teardown that returned in the end is still the one that the kernel saw hanging.
    if (likelihood == finding.rule->explains.end() || finding.severity == Severity::note) continue;
    const std::pair rank(likelihood->second, finding.resource == report.resource);
    if (rank <= best || !could_explain(finding, report, ledger)) continue;
    best = rank;
    cause = &finding;
  }
  return cause;
}

}  // namespace

void KernelLog::conclude(const Ledger& ledger, std::vector<Finding>& findings) const {
  const int last_id = static_cast<int>(findings.size());
  for (Finding& report : explainer_.report().findings) {
    report.id += last_id;
    if (report.caused_by) *report.caused_by += last_id;
    if (const Finding* cause = cause_of(report, findings, ledger)) {
      report.caused_by = cause->id;
      report.severity = Severity::note;
    }
    findings.push_back(std::move(report));
  }
}

}  // namespace rdmasan
