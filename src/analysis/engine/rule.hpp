#pragma once

#include <vector>

#include "analysis/ledger/ledger.hpp"
#include "model/rules.hpp"

namespace rdmasan {

// The check behind a RuleEntry. It reads events and the ledger, never the clock or the machine, so a saved
// trace gets the same findings as the live session did.
class Rule {
 public:
  virtual ~Rule() = default;

  // Returns the types of event that `observe` is given, as `events<Created, Released>()`.
  virtual std::uint64_t interests() const { return 0; }
  // Sees an event before the ledger applies it, so an object that is being released can still be found.
  virtual void observe(const Event& /*event*/, const Ledger& /*ledger*/) {}
  // Appends the findings that hold now. It is called many times while a session runs. The engine fills in
  // each finding's `rule`.
  virtual void conclude(const Ledger& ledger, std::vector<Finding>& findings) const = 0;
};

template <class... Kinds>
std::uint64_t events() {
  static_assert(std::variant_size_v<EventPayload> <= 64);
  return ((std::uint64_t{1} << EventPayload(Kinds{}).index()) | ...);
}

template <class T>
std::unique_ptr<Rule> make_rule() {
  return std::make_unique<T>();
}

}  // namespace rdmasan
