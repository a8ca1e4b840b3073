#include "collect/kernel/tasks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"

namespace rdmasan::kernel {
namespace {

// A protocol's own thread sleeps interruptibly when it has nothing to do. Kernel threads descend from task 2.
bool is_busy_kernel_thread(const fs::path& task) {
  const std::string status = try_read_file(task / "stat").value_or("");
  const std::size_t name_end = status.rfind(')');
  return name_end != std::string::npos && status.compare(name_end, 6, ") D 2 ") == 0;
}

}  // namespace

Task sample_task(ThreadId thread) {
  const std::string text = try_read_file(fmt::format("/proc/{}/stack", thread)).value_or("");
  std::vector<std::string_view> printed = split(text, '\n');
  for (std::string_view& line : printed) line.remove_prefix(line.find(' ') + 1);  // drops "[<0>] "
  return {thread, program_of(static_cast<pid_t>(thread)), without_tracing(printed)};
}

std::vector<Task> busy_workers() {
  std::vector<Task> workers;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const auto thread = static_cast<ThreadId>(std::strtoul(entry->path().filename().c_str(), nullptr, 10));
    if (thread == 0) continue;
    const bool is_worker = program_of(static_cast<pid_t>(thread)).starts_with("kworker/");
    if (!is_worker && !is_busy_kernel_thread(entry->path())) continue;
    Task task = sample_task(thread);
    const auto runs_work = [](const KernelFrame& frame) { return frame.function.starts_with("process_"); };
    if (!is_worker || std::ranges::any_of(task.stack, runs_work)) workers.push_back(std::move(task));
  }
  return workers;
}

}  // namespace rdmasan::kernel
