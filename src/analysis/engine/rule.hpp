#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/ledger/ledger.hpp"
#include "model/finding.hpp"

namespace rdmasan {

// Rules read events and the ledger, never the clock or the machine, so a trace is judged as its session was.
class Rule {
 public:
  virtual ~Rule() = default;

  // The kinds of event that `observe` wants, from `events<...>()`.
  virtual std::uint64_t interests() const { return 0; }
  // Before the ledger has applied the event.
  virtual void observe(const Event& /*event*/, const Ledger& /*ledger*/) {}
  // What holds now. This is called again and again while a session runs.
  virtual void conclude(const Ledger& ledger, std::vector<Finding>& findings) const = 0;
  // Otherwise those of its findings that differ only in outer frames are joined.
  virtual bool groups_for_itself() const { return false; }
};

template <class... Kinds>
std::uint64_t events() {
  static_assert(std::variant_size_v<EventPayload> <= 64);
  return ((std::uint64_t{1} << EventPayload(Kinds{}).index()) | ...);
}

struct RuleEntry {
  std::string_view id;
  std::string_view where;
  std::string_view levels;
  std::string_view summary;
  std::string_view fires;
  std::string_view spares;
  std::unique_ptr<Rule> (*make)();
};

template <class T>
std::unique_ptr<Rule> make_rule() {
  return std::make_unique<T>();
}

std::span<const RuleEntry* const> all_rules();

}  // namespace rdmasan
