// The guest's process 1. It runs the host's command, carries its streams and sends the heartbeat.

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <sys/wait.h>

#include <array>
#include <chrono>

#include "base/failure.hpp"
#include "base/signals.hpp"
#include "base/subprocess.hpp"
#include "lab/agent/command.hpp"
#include "lab/vm/channel.hpp"

namespace rdmasan::lab {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// For output from a child that outlives the command. A daemon may hold the pipes for ever.
constexpr auto linger = 300ms;

Invocation await_invocation(Channel& channel) {
  Invocation invocation;
  while (channel.receive()) {
    while (const std::optional<Frame> frame = channel.next()) {
      switch (frame->message) {
        case Message::argument: invocation.argv.push_back(frame->payload); break;
        case Message::variable: invocation.environment.push_back(frame->payload); break;
        case Message::folder: invocation.folder = frame->payload; break;
        case Message::window: invocation.window = frame->payload; break;
        default: return invocation;
      }
    }
  }
  throw Failure("the host sent no command", {});
}

class Agent {
 public:
  Agent(Channel& channel, const Invocation& invocation)
      : channel_(channel), command_(start_command(invocation)), terminal_(!invocation.window.empty()) {}

  void run() {
    while (!finished()) step();
    drain(command_.output, Message::output);
    drain(command_.errors, Message::errors);
    channel_.send(Message::exited, std::string(1, static_cast<char>(status_.as_shell_code())));
  }

 private:
  bool finished() const {
    if (!ended_at_) return false;
    // A wrapping shell dies of SIGTERM at once, while the `watch` under it is still writing its trace.
    if (terminating_ && ::kill(-command_.pid, 0) == 0) return false;
    return (!command_.output && !command_.errors) || Clock::now() > *ended_at_ + linger;
  }

  void step() {
    while (const std::optional<Frame> frame = channel_.next()) obey(*frame);
    std::array<pollfd, 5> watched = {{{channel_.fd(), POLLIN},
                                      {signals_.fd(), POLLIN},
                                      {command_.output.get(), POLLIN},
                                      {command_.errors.get(), POLLIN},
                                      {input_.empty() ? -1 : command_.input.get(), POLLOUT}}};
    ::poll(watched.data(), watched.size(), ended_at_ ? 50 : 1000);
    if (watched[0].revents != 0 && !channel_.receive()) throw Failure("the host has gone", {});
    if (watched[1].revents != 0) reap();
    if (watched[2].revents != 0) forward(command_.output, Message::output);
    if (watched[3].revents != 0) forward(command_.errors, Message::errors);
    if (watched[4].revents != 0) feed();
    if (Clock::now() >= next_heartbeat_) {
      channel_.send(Message::heartbeat);
      next_heartbeat_ = Clock::now() + 1s;
    }
  }

  void obey(const Frame& frame) {
    switch (frame.message) {
      case Message::input:
        input_ = frame.payload;
        if (input_.empty()) command_.input = {};
        break;
      case Message::window: resize_terminal(command_.output.get(), frame.payload); break;
      case Message::close_output: command_.output = {}; break;
      case Message::close_errors: command_.errors = {}; break;
      case Message::terminate:
        terminating_ = true;
        // An interactive shell ignores SIGTERM, but passes a hang-up on to its jobs.
        ::kill(-command_.pid, terminal_ ? SIGHUP : SIGTERM);
        break;
      default: break;
    }
  }

  // Every orphan in the guest is ours too.
  void reap() {
    while (signals_.take()) {
    }
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid != command_.pid || ended_at_) continue;
      status_ = ExitStatus::from_wait(status);
      ended_at_ = Clock::now();
    }
  }

  std::size_t forward(UniqueFd& stream, Message message) {
    const std::optional<std::string> bytes = read_some(stream.get());
    if (!bytes) return 0;
    if (bytes->empty()) {
      stream = {};
    } else {
      channel_.send(message, *bytes);
    }
    return bytes->size();
  }

  // A slow host can use up the linger while the command's own last output is still in the pipe.
  void drain(UniqueFd& stream, Message message) {
    int waiting = 0;
    if (!stream || ::ioctl(stream.get(), FIONREAD, &waiting) != 0) return;
    while (waiting > 0) {
      const std::size_t count = forward(stream, message);
      if (count == 0) break;
      waiting -= static_cast<int>(count);
    }
  }

  void feed() {
    const ssize_t count = ::write(command_.input.get(), input_.data(), input_.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR) command_.input = {};
    if (count > 0 && input_.erase(0, count).empty()) channel_.send(Message::input_taken);
  }

  Channel& channel_;
  SignalQueue signals_{SIGCHLD, SIGPIPE};  // before the command, which may end at once
  Command command_;
  bool terminal_;
  bool terminating_ = false;
  std::string input_;
  ExitStatus status_;
  std::optional<Clock::time_point> ended_at_;
  Clock::time_point next_heartbeat_;
};

void serve(const char* port) {
  UniqueFd fd(::open(port, O_RDWR | O_CLOEXEC));
  if (!fd) throw system_failure("cannot open the port to the host");
  Channel channel(std::move(fd));
  // A guest that is merely busy must not look hung.
  const sched_param priority{.sched_priority = 1};
  ::sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority);
  channel.send(Message::ready);
  Agent(channel, await_invocation(channel)).run();
  // The host cuts the power once it has read everything.
  while (channel.receive()) {
  }
}

}  // namespace
}  // namespace rdmasan::lab

int main(int argc, char** argv) {
  if (argc != 2 || ::getpid() != 1) {
    rdmasan::say("this program is the first process of a lab's guest; use `rdmasan lab`");
    return rdmasan::exit_code::usage;
  }
  try {
    rdmasan::lab::serve(argv[1]);
  } catch (const rdmasan::Failure& failure) {
    rdmasan::say(failure.what());
  }
  return ::reboot(RB_AUTOBOOT);
}
