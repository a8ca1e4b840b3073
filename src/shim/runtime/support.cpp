#include "shim/runtime/support.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/runtime/channel.hpp"

namespace rdmasan::shim {

void* map_memory(std::size_t size) {
  const KeepErrno keep;
  // This bypasses libc, because a registration cache may have patched its mmap, and our callers hold locks.
  void* memory =
      as<void>(::syscall(SYS_mmap, 0L, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L));
  if (memory != MAP_FAILED) return memory;
  emit_gap(Gap::out_of_memory);
  return nullptr;
}

bool is_readable(Word address) {
  const KeepErrno keep;
  // The kernel reads the signal set before it refuses the operation, so nothing changes. No sandbox forbids
  // this call.
  constexpr Word set_size = 8;
  constexpr long no_operation = -1;
  return ::syscall(SYS_rt_sigprocmask, no_operation, address & ~(set_size - 1), 0L, set_size) == 0 ||
         errno != EFAULT;
}

}  // namespace rdmasan::shim
