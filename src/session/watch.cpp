#include "session/watch.hpp"

#include <fmt/core.h>

#include <iostream>
#include <thread>

#include "base/failure.hpp"
#include "base/subprocess.hpp"
#include "collect/kernel/collector.hpp"
#include "collect/kernel/injector.hpp"
#include "collect/kernel/kmsg.hpp"
#include "collect/kernel/requirements.hpp"
#include "model/kernel_fault.hpp"
#include "session/live_session.hpp"
#include "session/settle_policy.hpp"

namespace rdmasan {
namespace {

using namespace std::chrono_literals;

// Detaching a probe takes a tenth of a second, in whichever process closes its descriptor last.
void leave_descriptors_to_a_child() {
  const pid_t parent = ::getpid();
  if (::fork() != 0) return;
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(fd);
  while (::getppid() == parent) std::this_thread::sleep_for(100ms);
  ::_exit(0);
}

class Watch {
 public:
  Watch(const WatchOptions& watch, const SessionOptions& session, Outputs& outputs)
      : options_(watch),
        injector_(watch.serves_trials || !watch.fault.empty() ? std::make_unique<kernel::Injector>()
                                                              : nullptr),
        session_(Space::kernel, session, outputs, {SIGINT, SIGTERM, SIGHUP, holdings_signal()}),
        collector_(watch.collector, session_.origin(), session_.emitter()),
        kmsg_(session_.emitter(), std::chrono::duration_cast<Time>(session_.origin().time_since_epoch())) {}

  Report run() {
    collector_.poll();
    session_.checkpoint();
    session_.restart_timeout();  // the time that attaching took does not count
    const std::optional<SessionEnd> early = options_.serves_trials ? serve_trials()
                                            : injector_ ? run_trial(options_.fault, options_.run_timeout)
                                                        : observe({.argv = session_.command()});
    // The command is killed only now, so that the report shows where it was stuck.
    if (command_) command_->kill_and_abandon();
    Report report = session_.finish(early.value_or(SessionEnd::finished));
    // An emulator can fault when the allocator's code is patched while the next command is busy in it.
    collector_.detach_tracepoints();
    if (options_.detach_in_background) leave_descriptors_to_a_child();
    return report;
  }

 private:
  // Runs the command, if there is one, and gathers all that a verdict needs. Returns why it ended early.
  std::optional<SessionEnd> observe(const Launch& command) {
    std::optional<SessionEnd> early = command.argv.empty() ? wait_for_signal() : run_command(command);
    if (injector_) injector_->emit_calls(collector_.symbols(), session_.emitter());
    if (!early) early = settle();
    collector_.poll();
    if (!early) compare_with_netlink();
    collector_.read_counters(kernel::Stage::final);
    kmsg_.poll();
    return early;
  }

  std::optional<SessionEnd> run_trial(const std::string& fault, Time timeout) {
    session_.emitter().emit(TrialBegan{});
    stage_ = kernel::Stage::running;
    injector_->arm(fault);
    const auto whole = [](Time time) { return std::chrono::ceil<std::chrono::seconds>(time).count(); };
    const Time patience = session_.ledger().session().start.hang_after;
    const std::optional<SessionEnd> early =
        observe({.argv = session_.command(),
                 .environment = {fmt::format("RDMASAN_TRIAL_SECONDS={}", whole(timeout)),
                                 fmt::format("RDMASAN_TRIAL_PATIENCE={}", whole(patience)),
                                 "RDMASAN_TRIAL_FAULT=" + (fault == no_fault ? "" : fault)},
                 .output = options_.serves_trials ? STDERR_FILENO : -1});
    if (!options_.serves_trials && fault != no_fault && !injector_->has_failed_a_call())
      session_.emitter().emit(Unchecked{"the --fail, because that call was not made that often", true});
    return early;
  }

  std::optional<SessionEnd> serve_trials() {
    std::string fault;
    for (double timeout = 0; (std::cout << '\n' << std::flush) && std::cin >> fault >> timeout;) {
      collector_.poll();
      if (const auto early =
              run_trial(fault, std::chrono::round<Time>(std::chrono::duration<double>(timeout))))
        return early;
      session_.flush_traces();
    }
    return std::nullopt;
  }

  // Waits a moment, collects the events that have happened, and returns the signal that arrived, if any.
  std::optional<CaughtSignal> step() {
    session_.wait(collector_.fd(), command_ ? command_->fd() : -1);
    kmsg_.poll();  // first, so that a test's marker is known before the test's objects are
    collector_.poll();
    if (collector_.take_danger()) session_.checkpoint();
    if (session_.tick_is_due()) {
      collector_.read_counters(stage_);
      heal_after_losses();
      sample_if_stuck();
      session_.tick();
    }
    const auto signal = session_.take_signal();
    if (signal) session_.save_reports();
    return signal;
  }

  // Lost events would otherwise leave the ledger, and so the metrics, wrong for good. A dump races with the
  // kernel's work, so what one round has changed is checked by the next.
  void heal_after_losses() {
    constexpr int max_rounds = 10;
    const std::uint64_t lost = session_.ledger().observed().lost_events;
    // Wait until the losses have stopped, because a netlink dump would only add to the load.
    if (std::exchange(lost_at_last_tick_, lost) != lost) {
      healing_rounds_left_ = max_rounds;
    } else if (healing_rounds_left_ > 0) {
      const kernel::Collector::Snapshot snapshot = collector_.take_snapshot();
      const Coverage& coverage = session_.coverage();
      const bool agrees = coverage.vanished_objects().empty() && coverage.unseen_objects().empty();
      healing_rounds_left_ = agrees ? 0 : healing_rounds_left_ - 1;
      // No round is left to check what the last one would add.
      collector_.heal(snapshot, coverage.vanished_objects(),
                      healing_rounds_left_ > 0 ? coverage.unseen_objects() : std::vector<KindSnapshot>());
    }
  }

  // Tasks are sampled a little before a call counts as stuck, so that its first report has their stacks.
  void sample_if_stuck() {
    const Time nearly_stuck = session_.ledger().session().start.hang_after - 1s;
    if (session_.now() < next_sample_ || !collector_.has_blocked_threads(nearly_stuck)) return;
    collector_.sample_tasks(nearly_stuck);
    next_sample_ = session_.now() + 3s;
  }

  std::optional<SessionEnd> wait_for_signal() {
    say("watching; press Ctrl-C to end");
    while (!step()) {
      if (session_.timed_out()) return SessionEnd::timed_out;
    }
    return std::nullopt;
  }

  std::optional<SessionEnd> run_command(const Launch& launch) {
    command_.emplace(launch);
    bool signalled = false;
    while (!command_->try_wait()) {
      if (session_.timed_out()) return SessionEnd::timed_out;
      const auto signal = step();
      if (!signal) continue;
      if (std::exchange(signalled, true)) return SessionEnd::interrupted;
      if (!signal->from_terminal) command_->send(signal->number);
    }
    const ExitStatus status = command_->wait();
    command_.reset();
    collector_.poll();
    session_.emitter().emit(CommandEnded{status.code, status.signal});
    // What a command leaves behind when it is cut short says nothing about the kernel.
    signalled |= session_.take_signal().has_value();
    return signalled && !status.ok() ? std::optional(SessionEnd::interrupted) : std::nullopt;
  }

  std::optional<SessionEnd> settle() {
    session_.emitter().emit(SettlingBegan{});
    stage_ = kernel::Stage::settling;
    const SettlePolicy policy{.began = session_.now(), .limit = options_.settle};
    bool announced = false;
    while (policy.has_time_left(session_.now())) {
      collector_.read_counters(stage_);
      if (policy.has_settled(wait_needed(session_.ledger()), session_.ledger().last_change(), session_.now()))
        break;
      if (policy.is_worth_announcing(session_.now()) && !std::exchange(announced, true)) {
        say(fmt::format("waiting up to {} for pending releases (--settle); Ctrl-C ends the wait",
                        duration_text(options_.settle)));
      }
      if (session_.timed_out()) return SessionEnd::timed_out;
      if (step()) break;
    }
    if (wait_needed(session_.ledger()) == Wait::as_long_as_allowed) collector_.sample_tasks({});
    session_.emitter().emit(Settled{});
    return std::nullopt;
  }

  void compare_with_netlink() {
    collector_.take_snapshot();
    while (session_.coverage().wants_another_snapshot()) {
      step();
      collector_.take_snapshot();
    }
  }

  const WatchOptions& options_;
  std::unique_ptr<kernel::Injector>
      injector_;  // comes before the probes, so that none has to be redone for it
  LiveSession session_;
  kernel::Collector collector_;
  kernel::Kmsg kmsg_;
  std::optional<Subprocess> command_;
  kernel::Stage stage_ = kernel::Stage::running;
  Time next_sample_{};
  std::uint64_t lost_at_last_tick_ = 0;
  int healing_rounds_left_ = 0;
};

}  // namespace

Report watch_kernel(const WatchOptions& watch, const SessionOptions& session, Outputs& outputs) {
  kernel::prepare();
  return Watch(watch, session, outputs).run();
}

}  // namespace rdmasan
