#pragma once

#include <vector>

#include "analysis/ledger/ledger.hpp"
#include "model/finding.hpp"

namespace rdmasan {

// Sets `caused_by` where one finding's objects keep another's alive, so that a leaked QP, its MRs and its PD
// are reported together. The findings must have distinct ids.
void link_causes(std::vector<Finding>& findings, const Ledger& ledger);

}  // namespace rdmasan
