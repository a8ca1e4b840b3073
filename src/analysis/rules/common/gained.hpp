#pragma once

#include "analysis/engine/rule.hpp"

namespace rdmasan {

// The value of --since: a time by the clock, or a time since the start of each session.
using Since = std::variant<WallTime, Time>;

std::unique_ptr<Rule> make_gained_rule(Since since);

}  // namespace rdmasan
