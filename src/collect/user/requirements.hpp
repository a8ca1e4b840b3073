#pragma once

#include <vector>

#include "base/prerequisite.hpp"

namespace rdmasan::user {

// What `run` needs of this machine.
std::vector<Prerequisite> prerequisites();

}  // namespace rdmasan::user
