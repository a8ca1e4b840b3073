#pragma once

#include "sweep/trial.hpp"

// How a trial of a user-space program is judged.
namespace rdmasan::sweep {

// Returns whether the process in which the call failed was killed by a signal that only its parent knows. It
// may have crashed, or the parent may have killed it.
bool has_unknown_death(const Trial& trial);
bool has_crashed(const Trial& trial);

// Returns the findings that the run with a failed call has and the plain run has not. The first is the cause
// of the others. `reproduce` is the command that repeats the run.
std::vector<Finding> compare(const Trial& plain, const Trial& failed, const Site& site,
                             const std::string& reproduce);

}  // namespace rdmasan::sweep
