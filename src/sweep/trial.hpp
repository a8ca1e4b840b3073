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
};

// What a run with the site's call failed has that the plain run had not. `reproduce` is the command for it.
std::vector<Finding> compare(const Trial& plain, const Trial& failed, const Site& site,
                             const std::string& reproduce);

}  // namespace rdmasan::sweep
