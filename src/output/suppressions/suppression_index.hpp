#pragma once

#include <set>
#include <unordered_map>

#include "output/suppressions/suppressions.hpp"

namespace rdmasan {

// Finds the few suppressions that may match a finding, so that a long file does not slow a live session. Each
// is filed under four characters that every name which it matches must hold.
class SuppressionIndex {
 public:
  SuppressionIndex() = default;
  explicit SuppressionIndex(const std::vector<Suppression>& suppressions);

  // Returns places in the list that the index was made from.
  std::set<std::size_t> candidates_for(const Finding& finding) const;

 private:
  std::unordered_map<std::uint32_t, std::vector<std::size_t>> by_piece_;
  std::set<std::size_t> unfiled_;
};

}  // namespace rdmasan
