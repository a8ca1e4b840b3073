#pragma once

#include <string>

#include "model/event.hpp"
#include "model/finding.hpp"

namespace rdmasan {

// Adds a QP's counts to a finding, as a line and as figures.
void add_work_ledger(Finding& finding, const QueueCounted& counts);

}  // namespace rdmasan
