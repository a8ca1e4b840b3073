#pragma once

#include "base/files.hpp"
#include "model/event.hpp"
#include "shim/abi/executable.hpp"

namespace rdmasan::user {

// What it means for the verdict that this program starts without the shim. `allowed` are the globs of
// --allow-unwatched.
Unchecked describe_unwatched(const fs::path& program, shim::Obstacle obstacle,
                             const std::vector<std::string>& allowed);

}  // namespace rdmasan::user
