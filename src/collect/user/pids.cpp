#include "collect/user/pids.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "base/ascii.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"

namespace rdmasan::user {

bool is_affordable(const UniqueFd& fd) {
  constexpr long reserve = 64;
  return fd.get() < ::sysconf(_SC_OPEN_MAX) - reserve;
}

UniqueFd open_pidfd(pid_t pid) {
  UniqueFd pidfd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  return is_affordable(pidfd) ? std::move(pidfd) : UniqueFd();
}

bool has_ended(pid_t pid, const UniqueFd& pidfd) {
  pollfd ended{pidfd.get(), POLLIN, 0};
  return pidfd ? ::poll(&ended, 1, 0) > 0 : ::kill(pid, 0) != 0 && errno == ESRCH;
}

bool descends_from_us(pid_t thread, std::span<const pid_t> others) {
  const auto field = [](pid_t id, std::string_view name) {
    return static_cast<pid_t>(status_number(id, name).value_or(0));
  };
  for (pid_t process = field(thread, "Tgid"); process > 0;) {
    if (std::ranges::count(others, process) > 0) return true;
    process = field(process, "PPid");
    if (process == ::getpid()) return true;
  }
  return false;
}

std::map<pid_t, pid_t> threads_by_own_id(pid_t process) {
  std::map<pid_t, pid_t> threads;
  for (const pid_t thread : threads_of(process)) {
    const std::string status = try_read_file(fmt::format("/proc/{}/status", thread)).value_or("");
    // The line has an id for each namespace, and the innermost comes last.
    const std::size_t line = status.find("\nNSpid:");
    if (line == std::string::npos) continue;
    const std::size_t last = status.rfind('\t', status.find('\n', line + 1)) + 1;
    if (const auto own = leading_number(std::string_view(status).substr(last)))
      threads[static_cast<pid_t>(*own)] = thread;
  }
  return threads;
}

}  // namespace rdmasan::user
