#pragma once

#include "base/files.hpp"

namespace rdmasan {

std::string host_name();

// Expands %h to the host, %p to the pid, %r to the rank (0 without a launcher) and %% to %.
fs::path expand_pattern(std::string_view pattern);

}  // namespace rdmasan
