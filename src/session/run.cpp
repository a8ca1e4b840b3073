#include "session/run.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/failure.hpp"
#include "collect/user/collector.hpp"
#include "session/live_session.hpp"

namespace rdmasan {
namespace {

// We read debug information just as the program connects, and must not take the CPU from it then. Call this
// only after the program has started, or the program would inherit the low priority.
void lower_own_priority() {
  constexpr int niceness = 10;
  const sched_param unused{};
  ::sched_setscheduler(0, SCHED_BATCH, &unused);
  std::ignore = ::nice(niceness);
}

const Finding* error_detected_in(const Stack& call, const Report& report) {
  const auto is_that_call = [&](const LabelledStack& labelled) {
    return labelled.role == "detected" && std::ranges::equal(site_of(labelled.stack, 1), site_of(call, 1));
  };
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::error && !finding.suppressed &&
        std::ranges::any_of(finding.stacks, is_that_call))
      return &finding;
  }
  return nullptr;
}

class Run {
 public:
  Run(const RunOptions& run, const SessionOptions& session, Outputs& outputs)
      : options_(run),
        session_(Space::user, session, outputs,
                 {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD, user::Bell::signal,
                  holdings_signal()}),
        collector_(run.collector, session_.origin(), session_.emitter(), session_.ledger()) {}

  Report run() {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (const auto file = find_program(session_.command().front())) collector_.check_command(*file);
    program_.emplace(Launch{.argv = session_.command(), .environment = collector_.environment()});
    lower_own_priority();
    while (!status_ && !session_.timed_out()) step();
    if (status_) {
      session_.emitter().emit(CommandEnded{status_->code, status_->signal});
      wait_for_descendants();
    }
    const bool cut_short = session_.timed_out() && (!status_ || is_anything_running());
    if (cut_short) {
      program_->kill_and_abandon();
      for (const pid_t child : descendants()) kill_tree(child);
    } else {
      note_survivors();
    }
    collector_.note_absentees();
    if (collector_.faults_injected() < options_.collector.faults.size()) {
      session_.emitter().emit(
          Unchecked{"a --fail, because the program itself never made that call that often", true});
    }
    return session_.finish(cut_short ? SessionEnd::timed_out : SessionEnd::finished);
  }

 private:
  // Every child is reaped here, the program included, so that the collector gets each exit status.
  void reap() {
    for (siginfo_t child{}; ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0;
         child = {}) {
      if (child.si_pid == program_->pid() && !status_) {
        collector_.reaped(child.si_pid, status_.emplace(program_->wait()));
      } else if (int status = 0; ::waitpid(child.si_pid, &status, 0) > 0) {
        collector_.reaped(child.si_pid, ExitStatus::from_wait(status));
      }
    }
  }

  // Returns the topmost processes that the command has left running. As their subreaper, we are their parent.
  std::vector<pid_t> descendants() const {
    std::vector<pid_t> children = children_of(::getpid());
    std::erase_if(children, [&](pid_t child) { return std::ranges::count(older_children_, child) > 0; });
    return children;
  }

  bool is_anything_running() {
    return collector_.has_running_processes() || !descendants().empty() || !collector_.guests().empty();
  }

  void step() {
    session_.wait();  // the shim ends the wait early with the bell when it needs us
    bool asked_to_stop = false;
    while (const auto signal = session_.take_signal()) {
      if (signal->number == SIGCHLD || signal->number == user::Bell::signal) continue;
      if (!signal->from_terminal) program_->send(signal->number);
      asked_to_stop |= signal->number != SIGUSR1 && signal->number != SIGUSR2;
    }
    collector_.poll([&] { reap(); });
    if (options_.collector.aborts_on_error)
      collector_.release_paused_calls(
          [&](std::vector<user::PausedCall> calls) { abort_errors(std::move(calls)); });
    if (session_.tick_is_due()) session_.tick();
    if (asked_to_stop) session_.save_reports();
    signalled_ |= asked_to_stop;
  }

  // The rules and the suppressions decide, so a call is aborted only if the report shows it as an error.
  void abort_errors(std::vector<user::PausedCall> calls) {
    const Ledger& ledger = session_.ledger();
    for (const auto& [thread, open] : ledger.open_calls()) {
      if (ledger.process_end(open.back().process) == nullptr &&
          session_.now() - open.back().since >= ledger.session().start.hang_after)
        calls.push_back({thread, open.back().stack});
    }
    if (calls.empty()) return;
    const Report report = session_.judge();
    for (const user::PausedCall& call : calls) {
      const Finding* error = error_detected_in(ledger.names().stack(call.stack), report);
      if (error == nullptr || !aborted_.insert(call.thread).second) continue;
      say(fmt::format("aborting thread {} at {}", call.thread, headline(*error)));
      if (!collector_.abort_thread(call.thread)) say("that thread has ended, or rdmasan may not signal it");
    }
  }

  // Even a descendant that has not used RDMA yet is waited for, because a daemon may be about to use it.
  void wait_for_descendants() {
    const Time began = session_.now();
    signalled_ = false;
    collector_.poll([&] { reap(); });
    while (!session_.timed_out() && !signalled_ && is_anything_running() &&
           session_.now() - began < options_.settle)
      step();
  }

  void note_survivors() {
    std::vector<pid_t> survivors = descendants();
    std::ranges::copy(collector_.guests(), std::back_inserter(survivors));
    for (const pid_t child : survivors) {
      if (collector_.follows(child)) continue;  // the ledger already reports this one as still running
      session_.emitter().emit(
          Unchecked{"whatever {} went on to do after the command; end it or wait for it there, or give a "
                    "longer --settle",
                    true, process_label(program_of(child), child)});
    }
  }

  const RunOptions& options_;
  // A shell that execs rdmasan leaves us its own children, such as the `tee` of a process substitution.
  const std::vector<pid_t> older_children_ = children_of(::getpid());
  LiveSession session_;
  user::Collector collector_;
  std::optional<Subprocess> program_;
  std::optional<ExitStatus> status_;
  std::set<ThreadId> aborted_;
  bool signalled_ = false;
};

}  // namespace

Report run_program(const RunOptions& run, const SessionOptions& session, Outputs& outputs) {
  return Run(run, session, outputs).run();
}

}  // namespace rdmasan
