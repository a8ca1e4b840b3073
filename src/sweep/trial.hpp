#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"

namespace rdmasan::sweep {

// A place where the program makes a call that could fail.
struct Site {
  std::string fault;  // as --fail takes it
  Stack stack;
};

// One run of the program.
struct Trial {
  Report report;
  std::vector<Site> sites;  // of a plain run, all; of any other, the one that was failed, if it was reached
  Time duration{};
  std::vector<std::string> blind_spots;

  // Of the process in which the call failed, which a wrapper's status may hide. Nothing if it was still
  // running.
  std::optional<ProcessEnded> end;
  Stack crash;
  std::uint64_t objects_left = 0;
  std::string output;  // its end
};

// That process was killed, and only its parent knows by what. It may have been a crash, or the parent's own
// doing.
bool has_unknown_death(const Trial& trial);

// What a run with the site's call failed has that the plain run had not, as one story. `reproduce` is the
// command for it.
std::vector<Finding> compare(const Trial& plain, const Trial& failed, const Site& site,
                             const std::string& reproduce);

// Adds that story to the sweep's. The exits that follow the failures of one call are one note.
void add_story(Report& sweep, std::vector<Finding> story);

}  // namespace rdmasan::sweep
