#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/unique_fd.hpp"

namespace rdmasan {

struct ExitStatus {
  int code = 0;
  int signal = 0;  // 0 unless a signal ended it

  static ExitStatus from_wait(int status);
  int as_shell_code() const;
  bool ok() const { return code == 0 && signal == 0; }
};

struct Launch {
  std::vector<std::string> argv;
  std::vector<std::string> environment;      // NAME=value, on top of ours
  fs::path folder;                           // empty: ours
  int input = -1, output = -1, errors = -1;  // -1: ours
  std::vector<int> inherited;                // descriptors that stay open across the exec
  bool own_group = false;                    // out of reach of the terminal's Ctrl-C
  bool dies_with_us = false;                 // even if we are killed
};

// A child process. One that still runs is killed with its owner, unless it was abandoned.
class Subprocess {
 public:
  // Throws a Failure with exit code 126 or 127 if the program cannot be run.
  explicit Subprocess(const Launch& launch);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  pid_t pid() const { return pid_; }
  int fd() const { return pidfd_.get(); }  // readable once it has ended
  void send(int signal) const;             // to its whole group, if it has its own
  std::optional<ExitStatus> try_wait();
  ExitStatus wait();
  // Kills it and its descendants without waiting: a process that is stuck in the kernel outlasts SIGKILL.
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

// Also the orphans that a subreaper has inherited.
std::vector<pid_t> children_of(pid_t parent);
// With its descendants. It does not wait for them.
void kill_tree(pid_t root);
// The name that the kernel has for a process or thread. Empty if it is gone.
std::string program_of(pid_t pid);

}  // namespace rdmasan
