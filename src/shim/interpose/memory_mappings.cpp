// The hooks that show when registered pages are unmapped or replaced. Each forwards to the next definition,
// never to the kernel: registration caches patch libc itself, and must see the call.
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cstdarg>

#include "shim/datapath/pinned.hpp"
#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {
namespace {

constinit Next<void*(void*, std::size_t, int, int, int, off_t)> next_mmap("mmap"), next_mmap64("mmap64");
constinit Next<int(void*, std::size_t)> next_munmap("munmap");
constinit Next<int(void*, std::size_t, int)> next_madvise("madvise");
constinit Next<void*(void*, std::size_t, std::size_t, int, void*)> next_mremap("mremap");
constinit Next<void*(int, const void*, int)> next_shmat("shmat");
constinit Next<int(const void*)> next_shmdt("shmdt");
constinit Next<int(void*)> next_brk("brk");
constinit Next<void*(std::intptr_t)> next_sbrk("sbrk");

constexpr Word highest_address = ~Word{0};
constexpr int madv_dontneed_locked = 24;  // older headers lack it

// A range that a call is about to unmap, unless it fails.
class Unmapping {
 public:
  Unmapping(const void* address, std::size_t size) : from_(word(address)) {
    if (size == 0 || pinned_regions.load(relaxed) == 0) return;
    to_ = round_up_to_page(from_ + size);
    if (!is_pinned(from_, to_)) return;
    newest_ = newest_object();
    note_backings(from_, to_);
  }

  // `kept` is how many bytes at the start have stayed.
  void done(Api api, std::size_t kept = 0) const {
    if (newest_ != 0 && from_ + kept < to_) mark_stale(from_ + kept, to_, Health::unmapped, newest_, api);
  }

 private:
  Word from_, to_ = 0;
  std::uint64_t newest_ = 0;
};

[[gnu::noinline]] void* map_carefully(decltype(next_mmap)& next, void* address, std::size_t size,
                                      int protection, int flags, int fd, off_t offset) {
  const Unmapping replaced(address, (flags & MAP_FIXED) != 0 ? size : 0);
  void* mapped = next.get()(address, size, protection, flags, fd, offset);
  if (mapped == MAP_FAILED) return mapped;
  replaced.done(Api::mmap_);
  if ((flags & MAP_SHARED) != 0) reattach(word(mapped), word(mapped) + size);
  return mapped;
}

// Allocators and sanitizers map memory long before the first MR exists.
void* map(decltype(next_mmap)& next, void* address, std::size_t size, int protection, int flags, int fd,
          off_t offset) {
  return pinned_regions.load(relaxed) == 0
             ? next.get()(address, size, protection, flags, fd, offset)
             : map_carefully(next, address, size, protection, flags, fd, offset);
}

// mprotect and madvise may have split the segment into several mappings.
std::size_t size_of_segment_at(Word address) {
  Word end = address;
  if (!is_pinned(address, highest_address)) return 0;
  for_each_mapping(address, highest_address, [&](const Mapping& mapping) {
    if (mapping.from != end || !mapping.backing.is_shared || mapping.backing.origin != address) return false;
    end = mapping.to;
    return true;
  });
  return end - address;
}

std::size_t size_of_segment(int id) {
  const KeepErrno keep;
  shmid_ds status{};
  return pinned_regions.load(relaxed) != 0 && ::shmctl(id, IPC_STAT, &status) == 0 ? status.shm_segsz : 0;
}

// Shared memory keeps its pages, and has them again at the next touch.
void drop_private_pages(Word from, Word to, std::uint64_t newest) {
  for_each_mapping(from, to, [&](const Mapping& mapping) {
    if (!mapping.backing.is_shared)
      mark_stale(std::max(from, mapping.from), std::min(to, mapping.to), Health::unmapped, newest,
                 Api::madvise_);
    return true;
  });
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* mmap(void* address, std::size_t size, int protection, int flags, int fd, off_t offset) noexcept {
  return map(next_mmap, address, size, protection, flags, fd, offset);
}

void* mmap64(void* address, std::size_t size, int protection, int flags, int fd, off64_t offset) noexcept {
  return map(next_mmap64, address, size, protection, flags, fd, offset);
}

int munmap(void* address, std::size_t size) noexcept {
  const Unmapping unmapping(address, size);
  const int result = next_munmap.get()(address, size);
  if (result == 0) unmapping.done(Api::munmap_);
  return result;
}

int madvise(void* address, std::size_t size, int advice) noexcept {
  const std::uint64_t newest = newest_object();
  const int result = next_madvise.get()(address, size, advice);
  const bool drops = advice == MADV_DONTNEED || advice == madv_dontneed_locked;
  if (result != 0 || newest == 0 || !(drops || advice == MADV_REMOVE)) return result;
  const Word from = word(address), to = round_up_to_page(from + size);
  if (is_pinned(from, to))
    drops ? drop_private_pages(from, to, newest)
          : mark_stale(from, to, Health::unmapped, newest, Api::madvise_);
  return result;
}

void* mremap(void* address, std::size_t size, std::size_t new_size, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const Unmapping left(address, size), replaced(wanted, (flags & MREMAP_FIXED) != 0 ? new_size : 0);
  void* moved = next_mremap.get()(address, size, new_size, flags, wanted);
  if (moved == MAP_FAILED) return moved;
  left.done(Api::mremap_, moved == address ? round_up_to_page(new_size) : 0);
  replaced.done(Api::mremap_);
  reattach(word(moved), word(moved) + new_size);
  return moved;
}

void* shmat(int id, const void* address, int flags) noexcept {
  const std::size_t size = size_of_segment(id);
  const Unmapping replaced(address, (flags & SHM_REMAP) != 0 ? size : 0);
  void* attached = next_shmat.get()(id, address, flags);
  if (attached == MAP_FAILED || size == 0) return attached;
  replaced.done(Api::shmat_);
  reattach(word(attached), word(attached) + size);
  return attached;
}

int shmdt(const void* address) noexcept {
  const Unmapping unmapping(address, size_of_segment_at(word(address)));
  const int result = next_shmdt.get()(address);
  if (result == 0) unmapping.done(Api::shmdt_);
  return result;
}

int brk(void* end) noexcept {
  notice_trim(std::nullopt);
  const int result = next_brk.get()(end);
  notice_trim(Api::brk_);
  return result;
}

void* sbrk(std::intptr_t change) noexcept {
  notice_trim(std::nullopt);
  void* before = next_sbrk.get()(change);
  notice_trim(Api::sbrk_);
  return before;
}
}
#pragma GCC visibility pop

}  // namespace rdmasan::shim
