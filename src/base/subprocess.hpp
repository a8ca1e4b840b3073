#pragma once

#include <vector>

#include "base/files.hpp"

namespace rdmasan {

struct ExitStatus {
  int code = 0;
  int signal = 0;  // 0 unless a signal ended the process

  static ExitStatus from_wait(int status);
  int as_shell_code() const;
  bool ok() const { return code == 0 && signal == 0; }
};

struct Launch {
  std::vector<std::string> argv;
  std::vector<std::string> environment;      // NAME=value entries that are added to our environment
  fs::path folder;                           // the working directory; if empty, the child gets ours
  int input = -1, output = -1, errors = -1;  // the standard streams; for -1, the child gets ours
  std::vector<int> inherited;                // descriptors that stay open across the exec
  bool own_group = false;                    // a new process group keeps Ctrl-C from the child
  bool dies_with_us = false;                 // the child is killed when we end, even by SIGKILL
};

// A child process. The destructor kills it if it is still running, unless it was abandoned.
class Subprocess {
 public:
  // Throws a Failure with exit code 126 or 127 if the program cannot be run.
  explicit Subprocess(const Launch& launch);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  pid_t pid() const { return pid_; }
  int fd() const { return pidfd_.get(); }  // becomes readable when the child ends
  void send(int signal) const;             // signals the whole group if the child has its own
  std::optional<ExitStatus> try_wait();
  ExitStatus wait();
  // Kills the child and its descendants. It does not wait: a process stuck in the kernel outlasts SIGKILL.
  void kill_and_abandon();

 private:
  pid_t pid_ = -1;
  UniqueFd pidfd_;
  std::optional<ExitStatus> status_;
  bool own_group_;
  bool abandoned_ = false;
};

struct Captured {
  ExitStatus status;
  std::string output;  // stdout and stderr together
};

Captured capture(Launch launch);

// The children of a subreaper include the orphans that it has inherited.
std::vector<pid_t> children_of(pid_t parent);
// Kills a process and its descendants, and does not wait for them.
void kill_tree(pid_t root);
// Returns the `comm` name of a process or thread, or an empty string if it is gone.
std::string program_of(pid_t pid);

}  // namespace rdmasan
