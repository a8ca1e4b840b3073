#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"

namespace rdmasan::sweep {

// A place where the program makes a call that could fail.
struct Site {
  std::string fault;  // the value of --fail that fails this call
  Stack stack;
};

// One run of the program.
struct Trial {
  Report report;
  // A plain run lists all sites. Any other run lists the site that was failed, if the program reached it.
  std::vector<Site> sites;
  Time duration{};
  std::vector<std::string> blind_spots;

  // These three describe the process in which the call failed, whose status a wrapper may hide. `end` is
  // empty if that process was still running.
  std::optional<ProcessEnded> end;
  Stack crash;
  std::uint64_t objects_left = 0;
  std::string output;  // the last part of what the program printed
};

// Returns whether the process in which the call failed was killed by a signal that only its parent knows. It
// may have crashed, or the parent may have killed it.
bool has_unknown_death(const Trial& trial);

// Returns the findings that the run with a failed call has and the plain run has not. The first is the cause
// of the others. `reproduce` is the command that repeats the run.
std::vector<Finding> compare(const Trial& plain, const Trial& failed, const Site& site,
                             const std::string& reproduce);

// Adds one trial's findings to the sweep's report. All the exits after failures of one call become one note.
void add_trial_findings(Report& sweep, std::vector<Finding> findings);

}  // namespace rdmasan::sweep
