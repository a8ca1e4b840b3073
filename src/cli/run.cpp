#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/failure.hpp"
#include "base/signals.hpp"
#include "cli/commands.hpp"
#include "cli/live_session.hpp"
#include "user/collector.hpp"

namespace rdmasan::cli {
namespace {

using namespace std::chrono_literals;

// The shim wakes us sooner when it has to.
constexpr auto poll_period = 100ms;
// For a background process that has not used RDMA yet.
constexpr Time shortest_linger = 500ms;

class Run {
 public:
  Run(const RunOptions& run, const SessionOptions& session, const ReportOptions& report)
      : options_(run),
        session_options_(session),
        session_(Space::user, session, report, Outputs(report, stderr)),
        collector_(run.collector, session_.origin(), session_.emitter(), session_.analysis().ledger()) {}

  int run() {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    program_.emplace(Launch{.argv = session_options_.command, .environment = collector_.environment()});
    while (!program_->try_wait() && !timed_out()) step();
    if (const auto status = program_->try_wait()) {
      collector_.poll([&] { reap(); });
      session_.emitter().emit(CommandEnded{status->code, status->signal});
      wait_for_descendants();
    }
    const bool cut_short = timed_out() && (!program_->try_wait() || collector_.has_running_processes());
    if (cut_short) {
      program_->kill_and_abandon();
      kill_descendants();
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

  void reap() {
    siginfo_t child{};
    while (::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0) {
      if (child.si_pid == 0) return;
      int status = 0;
      const bool is_program = child.si_pid == program_->pid() && !program_reaped_;
      if (!is_program) ::waitpid(child.si_pid, &status, 0);
      collector_.reaped(child.si_pid, is_program ? program_->wait() : ExitStatus::from_wait(status));
      program_reaped_ |= is_program;
      child = {};
    }
    has_children_ = false;
  }

  void step() {
    pollfd signalled{signals_.fd(), POLLIN, 0};
    ::poll(&signalled, 1, poll_period.count());
    bool asked_to_stop = false;
    while (const auto signal = signals_.take()) {
      if (signal->number == SIGCHLD || signal->number == preload::wake_signal) continue;
      if (!signal->from_terminal) program_->send(signal->number);
      asked_to_stop |= signal->number != SIGUSR1 && signal->number != SIGUSR2;
    }
    collector_.poll([&] { reap(); });
    if (session_.tick_is_due()) session_.tick();
    if (asked_to_stop) session_.save_reports();
    signalled_ |= asked_to_stop;
  }

  void wait_for_descendants() {
    const Time began = now();
    signalled_ = false;
    while (!timed_out() && !signalled_ && (has_children_ || collector_.has_running_processes()) &&
           now() - began < (collector_.has_running_processes()
                                ? options_.settle
                                : std::min(shortest_linger, options_.settle))) {
      step();
    }
  }

  const RunOptions& options_;
  const SessionOptions& session_options_;
  SignalQueue signals_{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD, preload::wake_signal};
  LiveSession session_;
  user::Collector collector_;
  std::optional<Subprocess> program_;
  bool program_reaped_ = false;
  bool has_children_ = true;
  bool signalled_ = false;
};

}  // namespace

int run(const RunOptions& run, const SessionOptions& session, const ReportOptions& report) {
  return Run(run, session, report).run();
}

}  // namespace rdmasan::cli
