#include "analysis/engine/test_markers.hpp"

#include "model/rules.hpp"

namespace rdmasan {

void TestMarkers::name_tests(Finding& finding, const Ledger& ledger) const {
  if (tests_.empty()) return;
  // A leftover belongs to the test that made it, although it may come to light many tests later.
  std::set<Time> times;
  if (finding.moment) times.insert(*finding.moment);
  for (const ObjectId id : finding.objects) {
    const Object* object = ledger.find(id);
    if (object != nullptr && (finding.rule == &leak_rule || finding.rule == &still_live_rule))
      times.insert(object->created);
  }
  for (const Time time : times) {
    const auto next = tests_.upper_bound(time);
    if (next != tests_.begin() && std::ranges::count(finding.tests, std::prev(next)->second) == 0)
      finding.tests.push_back(std::prev(next)->second);
  }
}

}  // namespace rdmasan
