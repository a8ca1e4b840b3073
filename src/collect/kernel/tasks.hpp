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

// Reads a thread's kernel stack, which is empty if the thread is running or has exited.
Task sample_task(ThreadId thread);

// The workqueue threads that are asleep inside a work item.
std::vector<Task> busy_workers();

}  // namespace rdmasan::kernel
