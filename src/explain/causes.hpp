#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/diagnosis.hpp"

namespace rdmasan::explain {

// Remembers the events of one log that later reports may follow from.
class Causes {
 public:
  struct Cause {
    int finding = 0;
    Upset upset = Upset::none;
    std::optional<double> time;
    std::string driver;
    std::string device;
    Operation operation;
  };

  // Returns what the diagnosis may come to cause, once it has been given a finding's id.
  static Cause cause_in(const Diagnosis& diagnosis);

  void remember(Cause cause);
  // Returns the latest event that the report probably follows from, or that it adds to. Null if there is
  // none.
  const Cause* behind(const Diagnosis& report) const;
  void forget(const Cause& cause);
  void forget_all() { causes_.clear(); }

 private:
  std::vector<Cause> causes_;
};

}  // namespace rdmasan::explain
