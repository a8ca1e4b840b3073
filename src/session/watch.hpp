#pragma once

#include "collect/kernel/options.hpp"
#include "session/outputs.hpp"

namespace rdmasan {

struct WatchOptions {
  Time settle = std::chrono::seconds(30);
  kernel::CollectorOptions collector;
  bool detach_in_background = false;
};

// Watches the kernel while the command runs, writes the final report to `outputs`, and returns that report.
Report watch_kernel(const WatchOptions& watch, const SessionOptions& session, Outputs& outputs);

}  // namespace rdmasan
