#pragma once

#include <string>

#include "base/files.hpp"

namespace rdmasan {

std::string host_name();

// Expands %h, %p, %r and %%. Without a launcher the rank is 0.
fs::path expand_pattern(std::string_view pattern);

}  // namespace rdmasan
