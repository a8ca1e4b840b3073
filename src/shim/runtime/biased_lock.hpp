#pragma once

#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

// A lock that costs no atomic instruction as long as only one thread has ever taken it, which is how most
// queues are used. A second thread revokes that bias with one membarrier call, and from then on this is a
// plain spin lock. Zeroed memory is a valid, unlocked BiasedLock.
class BiasedLock {
 public:
  // Takes the lock if it is biased to this thread, which must then call `leave`. Otherwise use `lock`.
  [[gnu::always_inline]] bool try_enter() {
    const Word self = word(__builtin_thread_pointer());
    if (owner_.load(relaxed) != self) return false;
    owner_inside_.store(true, relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (owner_.load(relaxed) == self) [[likely]]
      return true;
    leave();
    return false;
  }
  void leave() { owner_inside_.store(false, std::memory_order_release); }

  void lock() {
    if (!try_enter()) lock_shared();
  }
  void unlock() { std::exchange(holds_shared_, false) ? shared_.unlock() : leave(); }

 private:
  void lock_shared();

  std::atomic<Word> owner_{};
  std::atomic<bool> owner_inside_{};
  SpinLock shared_;
  bool holds_shared_ = false;
};

}  // namespace rdmasan::shim
