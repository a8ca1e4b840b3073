#pragma once

#include "analysis/engine/rule.hpp"

namespace rdmasan {

// A moment by the clock, or so long into each session.
using Since = std::variant<WallTime, Time>;

std::unique_ptr<Rule> make_gained_rule(Since since);

}  // namespace rdmasan
