#include "base/subprocess.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/failure.hpp"
#include "base/inherited.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

// Returns only if the exec failed.
void exec_in_child(const Launch& launch) {
  if (launch.own_group) ::setpgid(0, 0);
  if (launch.dies_with_us) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (launch.input >= 0) ::dup2(launch.input, STDIN_FILENO);
  if (launch.output >= 0) ::dup2(launch.output, STDOUT_FILENO);
  if (launch.errors >= 0) ::dup2(launch.errors, STDERR_FILENO);
  for (const int fd : launch.inherited) ::fcntl(fd, F_SETFD, 0);
  if (!launch.folder.empty() && ::chdir(launch.folder.c_str()) != 0) return;
  for (const std::string& setting : launch.environment) ::putenv(const_cast<char*>(setting.c_str()));
  std::vector<char*> argv;
  argv.reserve(launch.argv.size() + 1);
  for (const std::string& word : launch.argv) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  restore_inherited_state();
  ::execvp(argv[0], argv.data());
}

}  // namespace

ExitStatus ExitStatus::from_wait(int status) {
  return WIFSIGNALED(status) ? ExitStatus{.signal = WTERMSIG(status)}
                             : ExitStatus{.code = WEXITSTATUS(status)};
}

int ExitStatus::as_shell_code() const { return signal != 0 ? exit_code::signal_base + signal : code; }

Subprocess::Subprocess(const Launch& launch) : own_group_(launch.own_group) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw system_failure("cannot make a pipe");
  const UniqueFd exec_errors(ends[0]);
  {
    const UniqueFd child_end(ends[1]);
    pid_ = ::fork();
    if (pid_ < 0) throw system_failure("cannot start " + launch.argv[0]);
    if (pid_ == 0) {
      exec_in_child(launch);
      const int error = errno;
      ::_exit(::write(child_end.get(), &error, sizeof error) < 0 ? exit_code::own_failure : 1);
    }
  }
  int error = 0;
  if (::read(exec_errors.get(), &error, sizeof error) == sizeof error) {
    wait();
    const std::string cause = fmt::format("cannot run {}: {}", launch.argv[0], std::strerror(error));
    if (error == ENOENT) throw Failure(cause, "check its name and PATH, or install it", exit_code::not_found);
    throw Failure(cause, "check that it is an executable file", exit_code::cannot_run);
  }
  pidfd_ = UniqueFd(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
}

Subprocess::~Subprocess() {
  if (status_ || abandoned_) return;
  send(SIGKILL);
  wait();
}

void Subprocess::send(int signal) const {
  if (!status_) ::kill(own_group_ ? -pid_ : pid_, signal);
}

void Subprocess::kill_and_abandon() {
  if (!status_) kill_tree(pid_);
  abandoned_ = true;
}

std::optional<ExitStatus> Subprocess::try_wait() {
  int status = 0;
  if (!status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = ExitStatus::from_wait(status);
  return status_;
}

ExitStatus Subprocess::wait() {
  int status = 0;
  while (!status_) {
    if (::waitpid(pid_, &status, 0) == pid_) {
      status_ = ExitStatus::from_wait(status);
    } else if (errno != EINTR) {
      status_ = ExitStatus{.code = exit_code::own_failure};
    }
  }
  return *status_;
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> found;
  std::error_code error;
  for (fs::directory_iterator task(fmt::format("/proc/{}/task", parent), error);
       task != fs::directory_iterator(); task.increment(error)) {
    const std::string children = try_read_file(task->path() / "children").value_or("");
    for (const std::string_view child : split(children, ' ')) found.push_back(std::stoi(std::string(child)));
  }
  return found;
}

void kill_tree(pid_t root) {
  ::kill(root, SIGSTOP);  // so that it starts no more children
  for (const pid_t child : children_of(root)) kill_tree(child);
  ::kill(root, SIGKILL);
}

std::string program_of(pid_t pid) {
  return std::string(trim(try_read_file(fmt::format("/proc/{}/comm", pid)).value_or("")));
}

Captured capture(Launch launch) {
  const UniqueFd output(::memfd_create("output", MFD_CLOEXEC));
  if (!output) throw system_failure("cannot keep the output of " + launch.argv[0]);
  launch.output = launch.errors = output.get();
  const ExitStatus status = Subprocess(launch).wait();
  return {status, read_file(fmt::format("/proc/self/fd/{}", output.get()))};
}

}  // namespace rdmasan
