#pragma once

#include <thread>

#include "shim/abi/protocol.hpp"

namespace rdmasan::user {

// The shim signals nobody: in a container, or as another user, it could not name or reach us. It wakes a
// futex in the ring instead, and this thread turns that into signals.
class Bell {
 public:
  static constexpr int signal = SIGURG;  // it goes to our own process

  // `sweep` is the pid of the sweep that has started a peer, or 0.
  Bell(shim::Shared& shared, pid_t sweep);
  ~Bell();

 private:
  shim::Shared& shared_;
  std::jthread thread_;
};

}  // namespace rdmasan::user
