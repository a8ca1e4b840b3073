#include "preload/support.hpp"

#include <sys/mman.h>

#include "preload/channel.hpp"

namespace rdmasan::preload {

void* map_memory(std::size_t size) {
  const KeepErrno keep;
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED) return memory;
  tell_gap(Gap::out_of_memory);
  return nullptr;
}

}  // namespace rdmasan::preload
