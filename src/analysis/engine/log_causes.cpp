#include "analysis/engine/log_causes.hpp"

#include <algorithm>
#include <array>

#include "explain/input/ascii.hpp"
#include "explain/kernel/diagnosis.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

struct Explanation {
  std::string_view symptom;
  std::string_view rules;  // the likeliest first
};

constexpr auto explanations = std::to_array<Explanation>({
    {explain::symptom::leftovers, "leak destroy-busy stuck-teardown"},
    {explain::symptom::teardown, "destroy-busy leak stuck-teardown double-init"},
    {explain::symptom::blocked, "stuck-teardown leak"},
});

std::string_view symptom_of(const Finding& finding) {
  const auto* text = std::get_if<std::string>(find_detail(finding, "symptom"));
  return text != nullptr ? *text : std::string_view();
}

bool holds(const auto& items, const auto& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

bool is_going(DeviceId device, const Ledger& ledger) {
  return ledger.device(device).freed || ledger.has_open_call([&](const CallEntered& call) {
    return call.call == Call::remove_device && call.device == device;
  });
}

// The core and the drivers complain on behalf of anybody, and a protocol only of its own objects.
bool speaks_for(const std::string& module, const Finding& cause, const Ledger& ledger) {
  const auto is_in_stack = [&](const LabelledStack& labelled) {
    return std::any_of(labelled.stack.begin(), labelled.stack.end(),
                       [&](const Frame& f) { return f.module == module; });
  };
  return module.empty() || module == cause.owner || is_core_module(module) ||
         std::any_of(cause.stacks.begin(), cause.stacks.end(), is_in_stack) ||
         ledger.is_driver_of(module, cause.devices);
}

bool could_explain(const Finding& cause, const Finding& report, const Ledger& ledger) {
  if (!report.devices.empty() && !holds(cause.devices, report.devices.front())) return false;
  if (!speaks_for(report.owner, cause, ledger)) return false;
  const auto holding_gids = {Resource::qp, Resource::ah, Resource::cm_id};
  if (report.resource == Resource::gid && !holds(holding_gids, cause.resource)) return false;
  // The kernel counts leftovers only as a device or a module goes.
  return symptom_of(report) != explain::symptom::leftovers || cause.rule == "stuck-teardown" ||
         std::any_of(cause.objects.begin(), cause.objects.end(), [&](ObjectId id) {
           const Object* object = ledger.find(id);
           return object != nullptr && (is_going(object->device, ledger) ||
                                        (report.owner == cause.owner && ledger.owner_unloaded(*object)));
         });
}

const Finding* cause_of(const Finding& report, std::string_view rules, const std::vector<Finding>& findings,
                        const Ledger& ledger) {
  const Finding* cause = nullptr;
  explain::any_word(rules, [&](std::string_view rule) {
    for (const Finding& finding : findings) {
      // A teardown that returned after all is only a warning, but still what the kernel saw hanging.
      if (finding.rule != rule || finding.severity == Severity::note ||
          !could_explain(finding, report, ledger))
        continue;
      if (cause == nullptr || (cause->resource != report.resource && finding.resource == report.resource))
        cause = &finding;
    }
    return cause != nullptr;
  });
  return cause;
}

}  // namespace

void link_kernel_reports(std::vector<Finding>& findings, const Ledger& ledger) {
  for (Finding& report : findings) {
    for (const Explanation& explanation : explanations) {
      if (!report.rule.starts_with("log-") || explanation.symptom != symptom_of(report)) continue;
      if (const Finding* cause = cause_of(report, explanation.rules, findings, ledger)) {
        report.caused_by = cause->id;
        report.severity = Severity::note;
      }
    }
  }
}

}  // namespace rdmasan
