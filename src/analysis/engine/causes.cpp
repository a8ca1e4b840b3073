#include "analysis/engine/causes.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "model/rules.hpp"

namespace rdmasan {
namespace {

// A note about a QP's work, such as its first failed completion, follows from an earlier error on that QP.
void link_by_queue(std::vector<Finding>& findings) {
  std::unordered_map<ObjectId, const Finding*> errors;
  for (const Finding& finding : findings) {
    if (finding.severity != Severity::error) continue;
    for (const ObjectId qp : finding.queues) errors.try_emplace(qp, &finding);
  }
  for (Finding& finding : findings) {
    if (finding.severity != Severity::note || finding.queues.empty()) continue;
    const auto error = errors.find(finding.queues.front());
    if (error != errors.end() && error->second->moment <= finding.moment)
      finding.caused_by = error->second->id;
  }
}

// A crash inside a call follows from an error that was found in that very call.
void link_crashes(std::vector<Finding>& findings) {
  const auto call_in = [](const Finding& finding, std::string_view role) -> const Frame* {
    if (finding.stacks.empty() || finding.stacks.front().role != role) return nullptr;
    const auto frame = owner_frame(finding.stacks.front().stack, finding.owner);
    return frame ? &finding.stacks.front().stack[*frame] : nullptr;
  };
  for (Finding& crash : findings) {
    const Frame* crashed = call_in(crash, "crashed");
    for (auto error = findings.begin(); crashed != nullptr && error != findings.end(); ++error) {
      const Frame* call = error->severity == Severity::error ? call_in(*error, "detected") : nullptr;
      if (call != nullptr && *call == *crashed) crash.caused_by = error->id;
    }
  }
}

}  // namespace

void link_causes(std::vector<Finding>& findings, const Ledger& ledger) {
  link_by_queue(findings);
  link_crashes(findings);
  // This index is a sorted vector and not a hash table, because it may hold a million objects.
  std::vector<std::pair<ObjectId, Finding*>> about;
  about.reserve(std::accumulate(findings.begin(), findings.end(), std::size_t{0},
                                [](std::size_t sum, const Finding& f) { return sum + f.objects.size(); }));
  for (Finding& finding : findings) {
    for (const ObjectId id : finding.objects) about.emplace_back(id, &finding);
  }
  std::ranges::sort(about, [](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    return std::pair(-a.second->rule->blame, a.second->id) < std::pair(-b.second->rule->blame, b.second->id);
  });
  // Findings about the same object, such as a leak and its growth, follow from the one with the most blame.
  for (auto first = about.begin(), entry = first; entry != about.end(); ++entry) {
    if (entry->first != first->first) first = entry;
    if (entry->second != first->second && first->second->severity >= entry->second->severity)
      entry->second->caused_by = first->second->id;
  }
  const auto blame = [](const Finding* finding) { return info(finding->resource).blame; };
  std::unordered_map<const Finding*, const Finding*> causes;
  const auto relate = [&](Finding* one, ObjectId id) {
    if (id == ObjectId::none) return;
    const auto entry =
        std::partition_point(about.begin(), about.end(), [&](const auto& e) { return e.first < id; });
    if (entry == about.end() || entry->first != id) return;
    // Blame rises strictly along a link, so links cannot form a circle.
    const auto [effect, cause] =
        std::minmax(one, entry->second, [&](auto a, auto b) { return blame(a) < blame(b); });
    if (blame(effect) == blame(cause) || cause->severity < effect->severity) return;
    const Finding*& known = causes[effect];
    if (known == nullptr || blame(cause) > blame(known)) {
      known = cause;
      effect->caused_by = cause->id;
    }
  };
  for (Finding& finding : findings) {
    if (finding.caused_by && !causes.contains(&finding)) continue;
    for (const ObjectId id : finding.objects) {
      const Object* object = ledger.find(id);
      if (object == nullptr) continue;
      for (const ObjectId parent : object->parents) relate(&finding, parent);
      relate(&finding, object->connection);
      relate(&finding, object->context);
    }
  }
}

}  // namespace rdmasan
