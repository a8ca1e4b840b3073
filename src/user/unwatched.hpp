#pragma once

#include "base/files.hpp"
#include "model/event.hpp"
#include "preload/executable.hpp"

namespace rdmasan::user {

// What it means for the verdict that this program starts without the shim. `allowed` are the globs of
// --allow-unwatched.
Unchecked describe_unwatched(const fs::path& program, preload::Obstacle obstacle,
                             const std::vector<std::string>& allowed);

}  // namespace rdmasan::user
