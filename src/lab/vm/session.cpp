#include "lab/vm/session.hpp"

#include <poll.h>

#include <array>
#include <climits>
#include <deque>

#include "base/failure.hpp"
#include "lab/vm/silence.hpp"
#include "lab/vm/terminal.hpp"

namespace rdmasan::lab {
namespace {

using Clock = std::chrono::steady_clock;

// After SIGTERM, for a `watch` in the guest to finish its trace.
constexpr std::chrono::seconds grace(8);
// After an oops, for such a `watch` to save what led up to it. A kernel that limps on longer usually hangs.
constexpr std::chrono::seconds time_after_oops(10);
// With this much waiting for a slow reader, the guest waits too.
constexpr std::size_t max_pending_chunks = 256;

struct Chunk {
  int fd;
  std::string bytes;
};

class Session {
 public:
  Session(const Job& job, Machine& machine, SignalQueue& signals)
      : job_(job), machine_(machine), channel_(machine.channel()), signals_(signals) {
    for (const std::string& word : job.argv) channel_.send(Message::argument, word);
    for (const std::string& setting : job.environment) channel_.send(Message::variable, setting);
    channel_.send(Message::folder, job.folder.string());
    if (job.terminal) channel_.send(Message::window, window_size());
    channel_.send(Message::start);
    if (job.timeout) deadline_ = Clock::now() + *job.timeout;
  }

  bool over() const { return abandoned_ || (!running_ && pending_.empty()); }
  JobEnd result() const {
    const JobEnd end = end_.value_or(JobEnd{});
    return oopsed_ && end.ending == Ending::exited ? JobEnd{Ending::crashed} : end;
  }
  void note_oops() {
    if (!oopsed_) oopsed_ = Clock::now();
  }

  void step() {
    const bool listening = running_ && (stopping_ || pending_.size() < max_pending_chunks);
    const bool reading = running_ && input_wanted_ && may_read_input();
    std::array<pollfd, 4> watched = {{{signals_.fd(), POLLIN},
                                      {listening ? channel_.fd() : -1, POLLIN},
                                      {reading ? STDIN_FILENO : -1, POLLIN},
                                      {pending_.empty() ? -1 : pending_.front().fd, POLLOUT}}};
    ::poll(watched.data(), watched.size(), Silence::tick_ms);
    if (watched[3].revents != 0) write_pending();
    if (watched[2].revents != 0) forward_input();
    if (watched[1].revents != 0) hear_guest();
    if (watched[0].revents != 0) take_signals();
    if (!listening) silence_.reset();
    check_clocks();
  }

 private:
  // The first reason for ending is the one that counts.
  void finish(JobEnd end) {
    if (!end_) end_ = end;
    running_ = false;
    machine_.power_off();
  }

  void stop(JobEnd end) {
    if (stopping_ || !running_) abandoned_ = true;
    if (!stopping_) end_ = end;
    stopping_ = true;
    deadline_ = Clock::now() + grace;
    if (running_) channel_.send(Message::terminate);
  }

  void check_clocks() {
    if (running_ && silence_.tick() > hang_limit) finish({Ending::hung});
    if (running_ && oopsed_ && Clock::now() >= *oopsed_ + time_after_oops) finish({Ending::crashed});
    // A command that ended in time is not late because our reader is slow.
    if (deadline_ && Clock::now() >= *deadline_ && (running_ || stopping_)) stop({Ending::timed_out});
  }

  void take_signals() {
    while (const std::optional<CaughtSignal> caught = signals_.take()) {
      if (caught->number == SIGWINCH) {
        if (job_.terminal && running_) channel_.send(Message::window, window_size());
      } else if (caught->number != SIGPIPE) {
        stop({Ending::interrupted, exit_code::signal_base + caught->number});
      }
    }
  }

  void hear_guest() {
    silence_.reset();
    if (!channel_.receive()) {
      const std::optional<std::string> failure = machine_.own_failure();
      if (failure && !stopping_)
        throw Failure(*failure, "check that the host has memory to spare, and try again");
      return finish({Ending::crashed});
    }
    while (const std::optional<Frame> frame = channel_.next()) {
      switch (frame->message) {
        case Message::output: queue(STDOUT_FILENO, frame->payload); break;
        case Message::errors: queue(STDERR_FILENO, frame->payload); break;
        case Message::input_taken: input_wanted_ = true; break;
        case Message::exited: finish({Ending::exited, static_cast<unsigned char>(frame->payload[0])}); break;
        default: break;
      }
    }
  }

  void forward_input() {
    const std::optional<std::string> bytes = read_some(STDIN_FILENO);
    if (!bytes) return;
    channel_.send(Message::input, *bytes);
    input_wanted_ = false;
  }

  // A writable pipe takes PIPE_BUF bytes without blocking, so a stalled reader cannot delay a timeout.
  void queue(int fd, std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += PIPE_BUF) {
      pending_.push_back({fd, std::string(bytes.substr(at, PIPE_BUF))});
    }
  }

  void write_pending() {
    Chunk& chunk = pending_.front();
    const int fd = chunk.fd;
    const ssize_t count = ::write(fd, chunk.bytes.data(), chunk.bytes.size());
    if (count >= 0) {
      if (chunk.bytes.erase(0, count).empty()) pending_.pop_front();
    } else if (errno == EPIPE || errno == EIO || errno == EBADF) {
      // The command meets a broken pipe, as it would here.
      std::erase_if(pending_, [fd](const Chunk& other) { return other.fd == fd; });
      if (running_) channel_.send(fd == STDOUT_FILENO ? Message::close_output : Message::close_errors);
    } else if (errno != EAGAIN && errno != EINTR) {
      throw system_failure("cannot pass on the guest's output", "free some space where it is redirected to");
    }
  }

  const Job& job_;
  Machine& machine_;
  Channel& channel_;
  SignalQueue& signals_;
  std::deque<Chunk> pending_;
  Silence silence_;
  std::optional<Clock::time_point> deadline_;
  std::optional<Clock::time_point> oopsed_;
  std::optional<JobEnd> end_;
  bool running_ = true;
  bool input_wanted_ = true;
  bool stopping_ = false;   // the command has been sent SIGTERM
  bool abandoned_ = false;  // and then its grace ran out, or the user insisted
};

}  // namespace

JobEnd run_job(const Job& job, Machine& machine, Console& console, SignalQueue& signals) {
  std::optional<RawTerminal> raw;
  if (job.terminal) raw.emplace();
  Session session(job, machine, signals);
  for (std::size_t read = console.text().size(); !session.over();) {
    session.step();
    const std::string_view text = console.text();  // which also keeps the user's copy of the log current
    if (has_oops(text.substr(read))) session.note_oops();
    read = text.rfind('\n') + 1;
  }
  machine.power_off();
  return session.result();
}

}  // namespace rdmasan::lab
