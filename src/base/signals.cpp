#include "base/signals.hpp"

#include <sys/signalfd.h>

#include "base/failure.hpp"

namespace rdmasan {

SignalQueue::SignalQueue(std::initializer_list<int> signals) {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : signals) {
    struct sigaction current {};
    ::sigaction(number, nullptr, &current);
    // nohup sets SIGHUP to be ignored, but a blocked signal would be queued even so.
    if (number != SIGHUP || current.sa_handler != SIG_IGN) sigaddset(&wanted, number);
  }
  fd_ = UniqueFd(::signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw system_failure("cannot listen for signals");
  sigaddset(&wanted, SIGPIPE);  // a closed pipe on our output must not end the session
  ::sigprocmask(SIG_BLOCK, &wanted, &previous_);
}

SignalQueue::~SignalQueue() {
  while (take()) {
  }
  ::sigprocmask(SIG_SETMASK, &previous_, nullptr);
}

std::optional<CaughtSignal> SignalQueue::take() {
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return CaughtSignal{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
}

}  // namespace rdmasan
