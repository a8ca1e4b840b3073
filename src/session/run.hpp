#pragma once

#include "collect/user/options.hpp"
#include "session/outputs.hpp"

namespace rdmasan {

struct RunOptions {
  Time settle = std::chrono::seconds(5);
  user::CollectorOptions collector;
};

// Runs the command under the shim, writes the final report to `outputs`, and returns that report.
Report run_program(const RunOptions& run, const SessionOptions& session, Outputs& outputs);

}  // namespace rdmasan
