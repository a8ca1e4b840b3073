#pragma once

#include <string>
#include <vector>

#include "base/prerequisite.hpp"

namespace rdmasan::kernel {

std::string running_release();
bool core_is_loaded();

// What `watch` needs of this machine. Changes nothing.
std::vector<Prerequisite> prerequisites();

// Throws for the first prerequisite that is not met. Loads ib_core and rdma_cm if they are absent, and says
// so.
void prepare();

}  // namespace rdmasan::kernel
