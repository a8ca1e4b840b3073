#pragma once

#include <functional>

#include "base/files.hpp"
#include "sweep/trial.hpp"

namespace rdmasan::sweep {

// A workload that can be run many times, each time with one call made to fail.
class Target {
 public:
  virtual ~Target() = default;

  // With an empty `fault`, this is the plain run, which lists the sites. Returns nothing if the user
  // interrupted the run.
  virtual std::optional<Trial> run(const std::string& fault, Time timeout) = 0;
  // Returns what the trial shows that the plain run does not, with the cause of the others first.
  virtual std::vector<Finding> judge(const Trial& plain, const Trial& trial) const = 0;
  // Returns the command with which a user repeats one trial, or the plain run.
  virtual std::string reproduction(const std::string& fault) const = 0;
  // Keeps all that earlier runs have left away from the next. Returns false if that is always so.
  virtual bool start_afresh() { return false; }
};

struct Options {
  std::optional<Time> run_timeout;
  std::optional<Time> timeout;    // for the whole sweep
  std::vector<std::string> only;  // patterns for the call, its caller or its module
  fs::path journal;               // the file of --resume
};

// Makes the plain run, and then one trial for each of its sites. `progress` gets the report so far after each
// trial. Returns nothing if the user interrupted the plain run.
std::optional<Report> run(Target& target, const Options& options,
                          const std::function<void(Report)>& progress);

}  // namespace rdmasan::sweep
