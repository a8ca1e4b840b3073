#pragma once

#include <functional>
#include <string>
#include <vector>

namespace rdmasan::cli {

// Returns the command that the arguments ask for, ready to run. Throws a Failure for bad usage.
std::function<int()> parse(std::vector<std::string> arguments);

}  // namespace rdmasan::cli
