#include "shim/runtime/biased_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace rdmasan::shim {
namespace {

constexpr Word nobody_yet = 0;
constexpr Word everybody = 1;

bool membarrier(int command) {
  const KeepErrno keep;
  return ::syscall(SYS_membarrier, command, 0, 0) == 0;
}

}  // namespace

void BiasedLock::lock_shared() {
  shared_.lock();
  const Word owner = owner_.load(relaxed);
  if (owner == nobody_yet) {
    owner_.store(
        membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) ? word(__builtin_thread_pointer()) : everybody,
        relaxed);
  } else if (owner != everybody) {
    owner_.store(everybody, relaxed);
    // After the barrier, either the owner sees the revocation or this thread sees `owner_inside_`.
    membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    while (owner_inside_.load(std::memory_order_acquire)) ::sched_yield();
  }
  holds_shared_ = true;
}

}  // namespace rdmasan::shim
