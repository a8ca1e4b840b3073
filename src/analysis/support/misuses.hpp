#pragma once

#include <map>

#include "analysis/engine/rule.hpp"

namespace rdmasan {

// The base of `use-after-destroy` and `fork-misuse`. It counts by site the bad handles that verbs were given.
class Misuses : public Rule {
 public:
  std::uint64_t interests() const override { return events<HandleMisused>(); }
  void observe(const Event& event, const Ledger& ledger) override;
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override;

 private:
  struct Site {
    HandleMisused first;
    NameId process{};
    Time time{};
    std::uint64_t count = 0;
  };

  virtual bool covers(Misuse misuse) const = 0;
  // Completes a finding that already has its stacks, or returns false to drop it. `verb` is the call that got
  // the handle, and `process` names the process that made that call.
  virtual bool describe(Finding& finding, const HandleMisused& event, const std::string& verb,
                        const std::string& process, const Ledger& ledger) const = 0;

  std::map<std::tuple<Misuse, StackId, StackId>, Site> sites_;
};

}  // namespace rdmasan
