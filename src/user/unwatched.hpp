#pragma once

#include "base/files.hpp"
#include "model/event.hpp"
#include "preload/executable.hpp"

namespace rdmasan::user {

// What it means for the verdict that this program starts without the shim.
Unchecked describe_unwatched(const fs::path& program, preload::Obstacle obstacle);

}  // namespace rdmasan::user
