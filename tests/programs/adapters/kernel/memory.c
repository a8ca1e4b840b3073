// The memory that a provider maps from its device file. It is a real file, so the mock need not replace mmap,
// which both rdmasan and UCX hook.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel.h"

enum { MEMORY_SIZE = 64 << 20 };

// libibverbs insists on opening a character device, so the descriptor starts as /dev/null and is swapped
// here.
int attach_memory(struct file* file) {
  const int memory = memfd_create("uverbs", MFD_CLOEXEC);
  if (memory < 0) return errno;
  const bool is_swapped = !ftruncate(memory, MEMORY_SIZE) && dup3(memory, file->fd, O_CLOEXEC) >= 0;
  void* view =
      is_swapped ? mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0) : MAP_FAILED;
  const int error = view == MAP_FAILED ? errno : 0;
  close(memory);
  if (!error) file->memory = view;
  return error;
}

void detach_memory(struct file* file) {
  if (file->memory) munmap(file->memory, MEMORY_SIZE);
}

uint64_t reserve_memory(struct file* file, size_t size) {
  const uint64_t offset = file->memory_used;
  file->memory_used += (size + PAGE - 1) / PAGE * PAGE;
  if (file->memory_used > MEMORY_SIZE) fail("the adapter's memory is used up");
  return offset;
}
