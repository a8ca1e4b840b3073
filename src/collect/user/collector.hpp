#pragma once

#include <chrono>
#include <set>

#include "analysis/ledger/ledger.hpp"
#include "collect/user/bell.hpp"
#include "collect/user/options.hpp"
#include "collect/user/shared_folder.hpp"
#include "collect/user/shared_ring.hpp"
#include "collect/user/snapshot.hpp"
#include "collect/user/translator.hpp"

namespace rdmasan::user {

// Collects events from all the processes that `run` has started.
class Collector {
 public:
  using Clock = std::chrono::steady_clock;

  // `ledger` is where the events end up; the netlink snapshot compares it with the kernel's list.
  Collector(const CollectorOptions& options, Clock::time_point origin, Emitter& out, const Ledger& ledger);

  // Returns the environment variables that put a program under the shim.
  std::vector<std::string> environment() const;
  // Reports a command that will not load the shim. The shim itself checks every later program.
  void check_command(const fs::path& program);

  // Passes on all that has happened until now. `reap` must call `reaped` for each child that has ended.
  void poll(const std::function<void()>& reap);
  void reaped(pid_t pid, ExitStatus status) { processes_.reaped(pid, status); }
  bool has_running_processes() const { return processes_.any(); }
  bool follows(pid_t pid) const { return processes_.by_pid(pid).has_value(); }
  // The running processes that have the shim and do not descend from us, as those of Docker do not.
  std::vector<pid_t> guests() { return door_.guests(); }
  // Returns false unless the thread belongs to this run and could be sent SIGABRT.
  bool abort_thread(ThreadId thread);
  // Reports what shows only at the end: that a process, or a whole container, never got the ring.
  void note_absentees();
  // Passes the calls that had paused by the last poll to `judge`, and then lets their threads go on.
  void release_paused_calls(const std::function<void(std::vector<PausedCall>)>& judge);
  std::size_t faults_injected() const { return translator_.faults_injected(); }

 private:
  std::vector<pid_t> outsiders();
  void drain();
  std::vector<ProcessId> take_droppers();
  KernelCounts ask_kernel(Search search);
  void take_snapshot();

  Clock::time_point origin_;
  Emitter& out_;
  const Ledger& ledger_;
  SharedRing ring_;
  std::string shim_;
  std::optional<SharedFolder> folder_;
  Door door_;
  Bell bell_;
  UniqueFd shim_file_;
  Processes processes_{out_, door_};
  Translator translator_;
  std::uint64_t dropped_ = 0;
  Time last_drain_{};
  Clock::time_point next_snapshot_, next_whole_snapshot_;
  Clock::time_point next_look_;
  std::set<pid_t> bypassing_;
  std::set<std::pair<std::string, bool>> snapshot_gaps_;
};

}  // namespace rdmasan::user
