#pragma once

#include <functional>

#include "analysis/rules/common/gained.hpp"

namespace rdmasan::cli {

// Returns the command that the arguments ask for, ready to run. Throws a Failure for bad usage.
std::function<int()> parse(std::vector<std::string> arguments);

// Parses the value of --since. "10m" is ten minutes ago, "90" and "+10m" count from the session's start, and
// "14:30" is the last time the clock showed that. A local date and time, or "@1769869805", is taken as it is.
Since parse_since(const std::string& text, WallTime now);

}  // namespace rdmasan::cli
