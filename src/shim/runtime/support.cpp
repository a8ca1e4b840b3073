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

bool has_ordinary_page(Word address) {
  const KeepErrno keep;
  const Word size = ::getpagesize(), page = address & ~(size - 1);
  // Neither call reads the memory, which may be a device's registers. A page that is pinned is resident, so
  // the second is seldom needed.
  constexpr long populate_read = 22;  // MADV_POPULATE_READ, which older headers lack
  unsigned char residence = 1;
  const bool is_mapped = ::syscall(SYS_mincore, page, size, &residence) == 0 || errno != ENOMEM;
  return is_mapped && ((residence & 1) != 0 || ::syscall(SYS_madvise, page, size, populate_read) == 0);
}

}  // namespace rdmasan::shim
