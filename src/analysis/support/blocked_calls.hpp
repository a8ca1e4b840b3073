#pragma once

#include <optional>
#include <set>

#include "analysis/engine/rule.hpp"

namespace rdmasan {

// A teardown call that has been, or was, blocked for longer than --hang-after.
struct Blocked {
  CallEntered call;
  std::optional<Object> object;
  Time duration{};
  bool returned = false;
  bool lost_sight = false;  // the call's return may be among lost events
  std::uint64_t count = 1;  // how many calls from the same site were blocked
};

// The base of `stuck-teardown` and `unacked-event`. It finds the blocked calls, and each rule describes some.
class BlockedCalls : public Rule {
 public:
  std::uint64_t interests() const override { return events<CallReturned, Lost>(); }
  void observe(const Event& event, const Ledger& ledger) override;
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override;

 protected:
  // Starts a finding with the severity, the object, the duration and the stack of the blocked call.
  static Finding begin_finding(const Blocked& blocked, const Ledger& ledger);

 private:
  using Site = std::tuple<Call, StackId, StackId, DeviceId, NameId>;

  virtual bool covers(const CallEntered& call, const Ledger& ledger) const = 0;
  virtual Finding describe(const Blocked& blocked, const Ledger& ledger) const = 0;

  void add(std::map<Site, Blocked>& sites, Blocked blocked, const Ledger& ledger) const;

  std::map<Site, Blocked> returned_;
  std::map<Site, Blocked> before_loss_;
  std::set<ThreadId> explained_;  // threads whose inner call has been reported
};

}  // namespace rdmasan
