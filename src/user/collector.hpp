#pragma once

#include <chrono>
#include <set>

#include "ledger/ledger.hpp"
#include "user/options.hpp"
#include "user/shared_ring.hpp"
#include "user/translator.hpp"

namespace rdmasan::user {

// Everything that `run` learns from the processes below it, as events.
class Collector {
 public:
  using Clock = std::chrono::steady_clock;

  // `ledger` is where the events end up; the census compares it with the kernel's list.
  Collector(const CollectorOptions& options, Clock::time_point origin, Emitter& out, const Ledger& ledger);

  // The variables that put a program under the shim.
  std::vector<std::string> environment() const;

  // Passes on all that has happened until now. `reap` must tell `reaped` of each child that has ended.
  void poll(const std::function<void()>& reap);
  void reaped(pid_t pid, ExitStatus status) { processes_.reaped(pid, status); }
  bool has_running_processes() const { return processes_.any(); }
  std::size_t faults_injected() const { return translator_.faults_injected(); }

 private:
  void drain();
  void take_census();

  Clock::time_point origin_;
  Emitter& out_;
  const Ledger& ledger_;
  SharedRing ring_;
  std::string shim_;
  UniqueFd shim_file_;
  Processes processes_{out_};
  Translator translator_{out_, processes_};
  std::uint64_t dropped_ = 0;
  Time last_drain_{};
  Clock::time_point next_census_;
  std::set<pid_t> bypassing_;
};

}  // namespace rdmasan::user
