#include <fmt/core.h>
#include <poll.h>

#include <array>
#include <utility>

#include "analysis/support/fate.hpp"
#include "base/failure.hpp"
#include "base/signals.hpp"
#include "base/subprocess.hpp"
#include "cli/commands.hpp"
#include "collect/kernel/collector.hpp"
#include "collect/kernel/kmsg.hpp"
#include "collect/kernel/requirements.hpp"
#include "session/live_session.hpp"

namespace rdmasan::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_period = 100ms;
// Even with nothing left alive, the command may have set off work that has not begun yet.
constexpr Time shortest_quiet = 300ms;

// The kernel takes a tenth of a second to detach each probe, and does so in whoever closes it last.
void leave_descriptors_to_a_child() {
  const pid_t parent = ::getpid();
  if (::fork() != 0) return;
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(fd);
  while (::getppid() == parent) ::poll(nullptr, 0, poll_period.count());
  ::_exit(0);
}

class Watch {
 public:
  Watch(const WatchOptions& watch, const SessionOptions& session, const ReportOptions& report,
        Outputs outputs)
      : options_(watch),
        session_options_(session),
        session_(Space::kernel, session, report, std::move(outputs)),
        collector_(watch.collector, session_.origin(), session_.emitter()),
        kmsg_(session_.emitter()) {}

  int run() {
    collector_.poll();
    if (session_options_.timeout) deadline_ = now() + *session_options_.timeout;
    std::optional<SessionEnd> early = session_options_.command.empty() ? wait_for_signal() : run_command();
    if (!early) early = settle();
    collector_.poll();
    if (!early) compare_with_netlink();
    collector_.read_counters(true);
    kmsg_.poll();
    // Only now, so that the report shows what the command was stuck in.
    if (command_) command_->kill_and_abandon();
    const int code = session_.finish(early.value_or(SessionEnd::finished));
    if (options_.detach_in_background) leave_descriptors_to_a_child();
    return code;
  }

 private:
  const Ledger& ledger() const { return session_.analysis().ledger(); }
  Time now() { return session_.emitter().now(); }
  bool timed_out() { return deadline_ && now() >= *deadline_; }

  // Waits a moment, and takes in what has happened.
  std::optional<CaughtSignal> step() {
    std::array<pollfd, 3> events{{{signals_.fd(), POLLIN, 0},
                                  {collector_.fd(), POLLIN, 0},
                                  {command_ ? command_->fd() : -1, POLLIN, 0}}};

    ::poll(events.data(), events.size(), poll_period.count());
    collector_.poll();
    kmsg_.poll();
    if (session_.tick_is_due()) {
      collector_.read_counters(false);
      forget_what_was_lost();
      sample_if_stuck();
      session_.tick();
    }
    const auto signal = signals_.take();
    if (signal) session_.save_reports();
    return signal;
  }

  // Objects whose release was lost would otherwise stay in the ledger, and in the metrics, for good.
  void forget_what_was_lost() {
    const std::uint64_t lost = ledger().observed().lost_events;
    // Not before the losses have stopped, because a dump would only add to the load.
    if (std::exchange(lost_at_last_tick_, lost) != lost || std::exchange(lost_at_snapshot_, lost) == lost)
      return;
    collector_.take_snapshot();
    for (const ObjectId object : session_.analysis().coverage().vanished_objects())
      session_.emitter().emit(Released{object});
  }

  // A little before a call counts as stuck, so that its first report has the stacks.
  void sample_if_stuck() {
    const Time nearly_stuck = ledger().session().start.hang_after - 1s;
    if (now() < next_sample_ || !collector_.has_blocked_threads(nearly_stuck)) return;
    collector_.sample_tasks(nearly_stuck);
    next_sample_ = now() + 3s;
  }

  std::optional<SessionEnd> wait_for_signal() {
    say("watching; press Ctrl-C to end");
    while (!step()) {
      if (timed_out()) return SessionEnd::timed_out;
    }
    return std::nullopt;
  }

  std::optional<SessionEnd> run_command() {
    command_.emplace(Launch{.argv = session_options_.command});
    bool signalled = false;
    while (!command_->try_wait()) {
      if (timed_out()) return SessionEnd::timed_out;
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
    signalled |= signals_.take().has_value();
    return signalled && !status.ok() ? std::optional(SessionEnd::interrupted) : std::nullopt;
  }

  std::optional<SessionEnd> settle() {
    session_.emitter().emit(SettlingBegan{});
    const Time began = now();
    bool reported = false;
    while (now() - began < options_.settle) {
      collector_.read_counters(false);
      const Wait wait = wait_needed(ledger());
      const Time quiet = now() - std::max(ledger().last_change(), wait == Wait::no_longer ? Time() : began);
      if (wait != Wait::as_long_as_allowed &&
          quiet >= (wait == Wait::no_longer ? shortest_quiet : quiet_period))
        break;
      if (now() - began > quiet_period && !std::exchange(reported, true)) {
        say(fmt::format("waiting up to {} for pending releases (--settle); Ctrl-C ends the wait",
                        duration_text(options_.settle)));
      }
      if (timed_out()) return SessionEnd::timed_out;
      if (step()) break;
    }
    if (wait_needed(ledger()) == Wait::as_long_as_allowed) collector_.sample_tasks({});
    session_.emitter().emit(Settled{});
    return std::nullopt;
  }

  void compare_with_netlink() {
    collector_.take_snapshot();
    while (session_.analysis().coverage().wants_another_snapshot()) {
      step();
      collector_.take_snapshot();
    }
  }

  const WatchOptions& options_;
  const SessionOptions& session_options_;
  SignalQueue signals_;
  LiveSession session_;
  kernel::Collector collector_;
  kernel::Kmsg kmsg_;
  std::optional<Subprocess> command_;
  std::optional<Time> deadline_;
  Time next_sample_{};
  std::uint64_t lost_at_last_tick_ = 0;
  std::uint64_t lost_at_snapshot_ = 0;
};

}  // namespace

int watch(const WatchOptions& watch, const SessionOptions& session, const ReportOptions& report) {
  Outputs outputs(report, stderr, files_of(session));  // checked before anything is loaded
  kernel::prepare();
  return Watch(watch, session, report, std::move(outputs)).run();
}

}  // namespace rdmasan::cli
