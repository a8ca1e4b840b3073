#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>

#include "base/unique_fd.hpp"

namespace rdmasan {

struct CaughtSignal {
  int number = 0;
  bool from_terminal = false;  // if so, every process of the foreground group has the signal already
};

// While a SignalQueue exists, its signals are queued on a descriptor instead of ending the process.
class SignalQueue {
 public:
  explicit SignalQueue(std::initializer_list<int> signals = {SIGINT, SIGTERM, SIGHUP});
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue();

  int fd() const { return fd_.get(); }
  std::optional<CaughtSignal> take();

 private:
  sigset_t previous_{};
  UniqueFd fd_;
};

}  // namespace rdmasan
