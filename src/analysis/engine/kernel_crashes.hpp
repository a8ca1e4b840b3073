#pragma once

#include "model/report.hpp"

namespace rdmasan {

// Names the unloaded module that a crash ran into, and gives each crash the finding that predicted it as its
// cause. The findings must have their ids, and need arranging afterwards.
void link_kernel_crashes(Report& report);

}  // namespace rdmasan
