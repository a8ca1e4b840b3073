#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/signals.hpp"
#include "lab/lab.hpp"
#include "lab/vm/console.hpp"
#include "lab/vm/machine.hpp"

namespace rdmasan::lab {

inline constexpr std::chrono::seconds hang_limit(30);

struct Job {
  std::vector<std::string> argv;
  std::vector<std::string> environment;
  fs::path folder;
  bool terminal = false;
  std::optional<std::chrono::milliseconds> timeout;
};

struct JobEnd {
  Ending ending = Ending::exited;
  int exit_code = 0;
};

// Runs the job in a booted guest as if it ran here, with our stdin, stdout and stderr. The machine is off
// afterwards. `signals` must hold SIGPIPE and SIGWINCH as well as those that interrupt.
JobEnd run_job(const Job& job, Machine& machine, Console& console, SignalQueue& signals);

}  // namespace rdmasan::lab
