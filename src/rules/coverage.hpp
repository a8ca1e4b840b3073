#pragma once

#include <set>
#include <string>
#include <vector>

#include "ledger/ledger.hpp"
#include "model/report.hpp"

namespace rdmasan {

// Dumps are not atomic, so only a difference that shows in this many in a row counts.
inline constexpr int census_rounds = 3;

// Whether enough was seen to call a session clean.
class Coverage {
 public:
  void observe(const Event& event, const Ledger& ledger);
  void conclude(const Ledger& ledger, Report& report) const;

  bool wants_another_census() const {
    return rounds_ == 0 || (!differences_.empty() && rounds_ < census_rounds);
  }

 private:
  struct Difference {
    DeviceId device;
    Resource resource;
    bool only_in_ledger;
    std::uint32_t number;
    auto operator<=>(const Difference&) const = default;
  };

  void compare(const Census& census, const Ledger& ledger);

  std::set<Difference> differences_;
  int rounds_ = 0;
  std::map<std::string, std::uint64_t> losses_;
  std::optional<Bypassed> bypass_;
  std::map<std::string, bool> unchecked_;  // true where it spoils the verdict
};

}  // namespace rdmasan
