#pragma once

#include <vector>

#include "analysis/ledger/ledger.hpp"
#include "model/finding.hpp"

namespace rdmasan {

// The user-space half of `leak`: what a closed device orphaned, and what was alive at exit.
void find_left_behind(const Ledger& ledger, std::vector<Finding>& findings);

}  // namespace rdmasan
