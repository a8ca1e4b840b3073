#pragma once

#include <vector>

#include "analysis/ledger/ledger.hpp"
#include "model/finding.hpp"

namespace rdmasan {

// One cause gives one error: a report of the kernel's that another finding explains becomes a note beside it.
void link_kernel_reports(std::vector<Finding>& findings, const Ledger& ledger);

}  // namespace rdmasan
