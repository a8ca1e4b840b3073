#pragma once

#include <string>
#include <vector>

#include "model/ids.hpp"
#include "symbols/kernel_symbols.hpp"

namespace rdmasan::kernel {

struct Task {
  ThreadId thread = 0;
  std::string name;
  std::vector<KernelFrame> stack;
};

// Where a thread is in the kernel now. The stack is empty if it is gone or running.
Task sample_task(ThreadId thread);

// The workqueue threads that are asleep inside a work item.
std::vector<Task> busy_workers();

}  // namespace rdmasan::kernel
