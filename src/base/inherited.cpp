#include "base/inherited.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace rdmasan {
namespace {

struct Inherited {
  Inherited() {
    ::sigaction(SIGPIPE, nullptr, &on_broken_pipe);
    ::sigaction(SIGCHLD, nullptr, &on_child);
    ::sigprocmask(SIG_SETMASK, nullptr, &blocked);
    ::getrlimit(RLIMIT_NOFILE, &descriptors);
  }

  struct sigaction on_broken_pipe {};  // saved because the metrics server ignores SIGPIPE
  struct sigaction on_child {};
  sigset_t blocked{};
  rlimit descriptors{};
};

const Inherited inherited;

}  // namespace

void prepare_own_process() {
  // The next file that we open would otherwise take a closed stream's place, and get what is printed there.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR | O_CLOEXEC);
  }
  std::signal(SIGCHLD, SIG_DFL);  // while SIGCHLD is ignored, the kernel discards every child's status
  // `run` keeps a descriptor for each process that it follows.
  const rlimit highest{inherited.descriptors.rlim_max, inherited.descriptors.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &highest);
}

void restore_inherited_state() {
  ::sigaction(SIGPIPE, &inherited.on_broken_pipe, nullptr);
  ::sigaction(SIGCHLD, &inherited.on_child, nullptr);
  ::sigprocmask(SIG_SETMASK, &inherited.blocked, nullptr);
  ::setrlimit(RLIMIT_NOFILE, &inherited.descriptors);
}

}  // namespace rdmasan
