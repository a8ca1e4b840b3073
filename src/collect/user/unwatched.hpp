#pragma once

#include "base/files.hpp"
#include "model/event.hpp"
#include "shim/abi/executable.hpp"

namespace rdmasan::user {

// Describes a program that starts without the shim. `allowed` holds the globs of --allow-unwatched.
Unchecked describe_unwatched(const fs::path& program, shim::Obstacle obstacle,
                             const std::vector<std::string>& allowed);

}  // namespace rdmasan::user
