#pragma once

#include <functional>

#include "sweep/trial.hpp"

namespace rdmasan::sweep {

// A workload that can be run many times, each time with one call made to fail.
class Target {
 public:
  virtual ~Target() = default;

  // With an empty `fault`, this is the plain run, which lists the sites. Returns nothing if the user
  // interrupted the run.
  virtual std::optional<Trial> run(const std::string& fault, Time timeout) = 0;
  // Returns the command with which a user repeats one trial.
  virtual std::string reproduction(const std::string& fault) const = 0;
};

struct Limits {
  std::optional<Time> each_run;
  std::optional<Time> whole_sweep;
};

// Makes the plain run, and then one trial for each of its sites. `progress` gets the report so far after each
// trial. Returns nothing if the user interrupted the plain run.
std::optional<Report> run(Target& target, Limits limits, const std::function<void(Report)>& progress);

}  // namespace rdmasan::sweep
