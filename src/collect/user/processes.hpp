#pragma once

#include <map>
#include <optional>

#include "base/subprocess.hpp"
#include "collect/user/door.hpp"
#include "model/emitter.hpp"
#include "model/process_label.hpp"

namespace rdmasan::user {

// The processes that have used RDMA, each from its first record to its exit or exec.
class Processes {
 public:
  Processes(Emitter& out, Door& door) : out_(out), door_(door) {}

  // `claimed` is the pid in the ring, which counts only if the process has not been to the door.
  void started(ProcessId id, pid_t claimed, std::string_view program);
  void active(ProcessId id);
  void exiting(ProcessId id, std::optional<int> code);
  void crashed(ProcessId id, int signal, StackId stack);
  void execing(ProcessId id);
  // Takes the status that wait() gave for a child of ours, which outranks the code that the shim sent.
  void reaped(pid_t pid, ExitStatus status) { statuses_[pid] = status; }

  // The ring must be drained between these two calls, so that a process's last records precede its end.
  void notice_ends();
  void emit_ends();

  bool any() const { return !running_.empty(); }
  std::optional<ProcessId> by_pid(pid_t pid) const;
  pid_t pid(ProcessId id) const;  // 0 if it has ended, or could not be told
  NameId program(ProcessId id) const;
  bool is_running(ProcessId id) const { return running_.contains(id); }
  bool is_exiting(pid_t pid) const;
  // Returns null unless the process is running, and has other files than we have.
  std::shared_ptr<const RootFolder> root(ProcessId id) const;
  // Turns the id that a thread has in its own PID namespace into ours. A thread that has ended before it is
  // asked for gets an id that no real thread can have.
  ThreadId thread(ProcessId id, std::uint32_t own_id);
  // The running processes that have been to the door.
  std::vector<pid_t> visitors() const;

 private:
  struct Process {
    pid_t pid = 0;
    UniqueFd pidfd;
    NameId program{};
    std::shared_ptr<const RootFolder> root;
    bool is_visitor = false;
    bool shares_pids = true;
    std::map<std::uint32_t, ThreadId> threads;  // only if it does not
    std::optional<int> exit_code;
    std::optional<Time> exit_began;
    int crash_signal = 0;
    StackId crash_stack{};
    bool execing = false;
    bool gone = false;
  };

  Emitter& out_;
  Door& door_;
  std::map<ProcessId, Process> running_;
  std::map<pid_t, ExitStatus> statuses_;
  bool any_execing_ = false;
  ThreadId last_made_up_thread_ = 1 << 30;
};

}  // namespace rdmasan::user
