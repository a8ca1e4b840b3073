#include "rules/causes.hpp"

#include <algorithm>
#include <unordered_map>

namespace rdmasan {

void link_causes(std::vector<Finding>& findings, const Ledger& ledger) {
  std::unordered_map<ObjectId, Finding*> about;
  for (Finding& finding : findings) {
    for (const ObjectId id : finding.objects) {
      // Two rules on the same objects, such as a leak and its growth, tell one story.
      const auto [entry, is_first] = about.emplace(id, &finding);
      if (!is_first && entry->second != &finding && entry->second->severity >= finding.severity)
        finding.caused_by = entry->second->id;
    }
  }
  const auto blame = [](const Finding* finding) { return info(finding->resource).blame; };
  std::unordered_map<const Finding*, const Finding*> causes;
  const auto relate = [&](Finding* one, ObjectId id) {
    const auto entry = about.find(id);
    if (entry == about.end()) return;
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
