#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/signals.hpp"
#include "cli/commands.hpp"
#include "collect/user/collector.hpp"
#include "session/live_session.hpp"

namespace rdmasan::cli {
namespace {

using namespace std::chrono_literals;

// The shim wakes us sooner when it has to.
constexpr auto max_poll_wait = 100ms;

// Reading debug information, just as the program connects, must not take the CPU that the program needs for
// that. A program that waits for us leaves its own CPU free. Call this only once it has started, or it would
// inherit this.
void give_way() {
  constexpr int niceness = 10;
  const sched_param unused{};
  ::sched_setscheduler(0, SCHED_BATCH, &unused);
  std::ignore = ::nice(niceness);
}

const Finding* error_detected_in(const Stack& call, const Report& report) {
  const auto is_that_call = [&](const LabelledStack& labelled) {
    return labelled.role == "detected" && std::ranges::equal(site_of(labelled.stack, 1), site_of(call, 1));
  };
  const auto found =
      std::find_if(report.findings.begin(), report.findings.end(), [&](const Finding& finding) {
        return finding.severity == Severity::error && !finding.suppressed &&
               std::any_of(finding.stacks.begin(), finding.stacks.end(), is_that_call);
      });
  return found == report.findings.end() ? nullptr : &*found;
}

class Run {
 public:
  Run(const RunOptions& run, const SessionOptions& session, const ReportOptions& report)
      : options_(run),
        session_options_(session),
        session_(Space::user, session, report, Outputs(report, stderr, files_of(session))),
        collector_(run.collector, session_.origin(), session_.emitter(), session_.analysis().ledger()) {}

  int run() {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (const auto file = find_program(session_options_.command.front())) collector_.check_command(*file);
    program_.emplace(Launch{.argv = session_options_.command, .environment = collector_.environment()});
    give_way();
    while (!status_ && !timed_out()) step();
    if (status_) {
      session_.emitter().emit(CommandEnded{status_->code, status_->signal});
      wait_for_descendants();
    }
    const bool cut_short = timed_out() && (!status_ || is_anything_running());
    if (cut_short) {
      program_->kill_and_abandon();
      for (const pid_t child : descendants()) kill_tree(child);
    } else {
      note_survivors();
    }
    if (collector_.faults_injected() < options_.collector.faults.size()) {
      session_.emitter().emit(
          Unchecked{"a --fail, because the program itself never made that call that often", true});
    }
    return session_.finish(cut_short ? SessionEnd::timed_out : SessionEnd::finished);
  }

 private:
  Time now() { return session_.emitter().now(); }
  bool timed_out() { return session_options_.timeout && now() >= *session_options_.timeout; }

  // Every status goes through here, the program's too, so that the collector hears of each.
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

  // The topmost of those that the command has left running. As their subreaper, we are their parent.
  std::vector<pid_t> descendants() const {
    std::vector<pid_t> children = children_of(::getpid());
    std::erase_if(children, [&](pid_t child) { return std::ranges::count(older_children_, child) > 0; });
    return children;
  }

  bool is_anything_running() const { return collector_.has_running_processes() || !descendants().empty(); }

  void step() {
    pollfd signalled{signals_.fd(), POLLIN, 0};
    ::poll(&signalled, 1, max_poll_wait.count());
    bool asked_to_stop = false;
    while (const auto signal = signals_.take()) {
      if (signal->number == SIGCHLD || signal->number == shim::wake_signal) continue;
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

  // The rules and the suppressions decide, so a call is stopped exactly if the report has it as an error.
  void abort_errors(std::vector<user::PausedCall> calls) {
    const Ledger& ledger = session_.analysis().ledger();
    for (const auto& [thread, open] : ledger.open_calls()) {
      if (ledger.process_end(open.back().process) == nullptr &&
          now() - open.back().since >= ledger.session().start.hang_after)
        calls.push_back({thread, open.back().stack});
    }
    if (calls.empty()) return;
    const Report report = session_.judge();
    for (const user::PausedCall& call : calls) {
      const Finding* error = error_detected_in(ledger.names().stack(call.stack), report);
      if (error == nullptr || !aborted_.insert(call.thread).second) continue;
      say(fmt::format("aborting thread {} at {}", call.thread, headline(*error)));
      ::syscall(SYS_tkill, call.thread, SIGABRT);
    }
  }

  // One that has not used RDMA yet may be about to, as a daemon is.
  void wait_for_descendants() {
    const Time began = now();
    signalled_ = false;
    collector_.poll([&] { reap(); });
    while (!timed_out() && !signalled_ && is_anything_running() && now() - began < options_.settle) step();
  }

  void note_survivors() {
    for (const pid_t child : descendants()) {
      if (collector_.follows(child)) continue;  // the ledger knows that it has not ended
      session_.emitter().emit(
          Unchecked{"whatever {} went on to do after the command; end it or wait for it there, or give a "
                    "longer --settle",
                    true, user::process_label(program_of(child), child)});
    }
  }

  const RunOptions& options_;
  const SessionOptions& session_options_;
  // A shell that execs us leaves us its own, such as the `tee` of a process substitution.
  const std::vector<pid_t> older_children_ = children_of(::getpid());
  SignalQueue signals_{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD, shim::wake_signal};
  LiveSession session_;
  user::Collector collector_;
  std::optional<Subprocess> program_;
  std::optional<ExitStatus> status_;
  std::set<ThreadId> aborted_;
  bool signalled_ = false;
};

}  // namespace

int run(const RunOptions& run, const SessionOptions& session, const ReportOptions& report) {
  return Run(run, session, report).run();
}

}  // namespace rdmasan::cli
