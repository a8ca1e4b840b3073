#pragma once

#include <string>

#include "analysis/rules/common/gained.hpp"

namespace rdmasan::cli {

// "10m" ago, "90" or "+10m" into the session, "14:30" last time round, "2026-01-31 14:30:05" in local time,
// or "@1769869805".
Since parse_since(const std::string& text, WallTime now);

}  // namespace rdmasan::cli
