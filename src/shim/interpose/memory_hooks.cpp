// The hooks that show what becomes of registered memory. Each forwards to the next definition, never to the
// kernel: registration caches patch libc itself, and must see the call.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>

#include "shim/datapath/regions.hpp"
#include "shim/objects/quarantine.hpp"

namespace rdmasan::shim {
namespace {

constinit Next<void*(std::size_t)> next_malloc("malloc"), next_valloc("valloc");
constinit Next<void*(std::size_t, std::size_t)> next_calloc("calloc"), next_memalign("memalign"),
    next_aligned_alloc("aligned_alloc");
constinit Next<int(void**, std::size_t, std::size_t)> next_posix_memalign("posix_memalign");
constinit Next<void*(void*, std::size_t)> next_realloc("realloc");
constinit Next<int(void*, std::size_t)> next_munmap("munmap");
constinit Next<int(void*, std::size_t, int)> next_madvise("madvise");
constinit Next<void*(void*, std::size_t, std::size_t, int, void*)> next_mremap("mremap");

Word round_up_to_page(Word size) { return (size + ::getpagesize() - 1) & -Word(::getpagesize()); }

// This id is read before memory is released, since another thread may register the memory anew at once.
std::uint64_t newest_object() {
  return pinned_regions.load(relaxed) == 0 ? 0 : session()->last_object.load(relaxed);
}

void mark_unmapped(Word from, std::size_t size, std::uint64_t newest) {
  if (newest != 0 && size != 0) mark_stale(from, round_up_to_page(from + size), Health::unmapped, newest);
}

// glibc unmaps a large block without calling munmap, so mincore is asked afterwards whether it is gone.
[[gnu::noinline]] void* release_block(void* block, std::size_t size, const auto& action) {
  const std::uint64_t newest = newest_object();
  mark_stale(word(block), word(block) + size, Health::freed, newest);
  void* result = action();
  const KeepErrno keep;
  const Word page_size = ::getpagesize();
  const Word first_page = word(block) / page_size * page_size;
  unsigned char resident = 0;
  if (size >= page_size && ::mincore(as<void>(first_page), 1, &resident) != 0 && errno == ENOMEM)
    mark_unmapped(first_page, size, newest);
  return result;
}

// Returns the size of the block if it may hold a region, and otherwise 0.
std::size_t registered_size(void* block) {
  if (pinned_regions.load(relaxed) == 0 || block == nullptr) return 0;
  const std::size_t size = ::malloc_usable_size(block);
  return may_hold_region(word(block), word(block) + size) ? size : 0;
}

// glibc keeps a block's size, and three flags, in the word before it. Reading that word saves a call of
// malloc_usable_size, which would cost half as much as the free.
std::atomic<bool> heap_is_glibcs;

[[gnu::constructor]] void recognise_heap() {
  const auto library_of = [](const void* function) {
    Dl_info info{};
    return ::dladdr(function, &info) != 0 ? info.dli_fbase : function;
  };
  heap_is_glibcs.store(library_of(next_symbol("free")) == library_of(next_symbol("gnu_get_libc_version")),
                       relaxed);
}

bool is_surely_unregistered(void* block) {
  if (pinned_regions.load(relaxed) == 0 || block == nullptr) return true;
  if (!heap_is_glibcs.load(relaxed)) return false;
  const Word size = as<Word>(word(block))[-1];
  return size <= Word{1} << granule_bits &&
         regions_from(word(block) >> granule_bits).load(relaxed) == nullptr &&
         regions_from((word(block) + size) >> granule_bits).load(relaxed) == nullptr;
}

[[gnu::noinline]] void free_carefully(void* block) {
  if (Quarantine::takes(block)) return;
  const std::size_t size = registered_size(block);
  if (size == 0) return next_free.get()(block);
  release_block(block, size, [&]() -> void* { return next_free.get()(block), nullptr; });
}

void* handed_out(void* block, std::size_t size) {
  if (block != nullptr && size != 0 && freed_regions.load(relaxed) != 0)
    revive(word(block), word(block) + size);
  return block;
}

template <class Function, class... Parameters>
[[gnu::noinline]] void* allocate_carefully(Next<Function>& next, std::size_t size, Parameters... parameters) {
  if (freed_regions.load(relaxed) == 0) return next.get()(parameters...);
  return handed_out(next.get()(parameters...), size);
}

// The fast path is a tail call, so that a sanitizer behind us sees the program as its caller.
template <class Function, class... Parameters>
[[gnu::always_inline]] inline void* allocate(Next<Function>& next, std::size_t size,
                                             Parameters... parameters) {
  Function* function = next.known();
  if (function != nullptr && freed_regions.load(relaxed) == 0) [[likely]]
    return function(parameters...);
  return allocate_carefully(next, size, parameters...);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void free(void* block) noexcept {
  const auto next = next_free.known();
  if (Quarantine::watch.address == 0 && next != nullptr && is_surely_unregistered(block)) return next(block);
  free_carefully(block);
}

void* realloc(void* block, std::size_t new_size) noexcept {
  const std::size_t size = registered_size(block);
  if (size == 0) return allocate(next_realloc, new_size, block, new_size);
  void* moved = release_block(block, size, [&] { return next_realloc.get()(block, new_size); });
  if (moved == nullptr && new_size != 0) handed_out(block, size);
  return handed_out(moved, new_size);
}

void* malloc(std::size_t size) noexcept { return allocate(next_malloc, size, size); }
void* valloc(std::size_t size) noexcept { return allocate(next_valloc, size, size); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return allocate(next_calloc, count * size, count, size);
}
void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return allocate(next_memalign, size, alignment, size);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return allocate(next_aligned_alloc, size, alignment, size);
}

int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  const int error = next_posix_memalign.get()(block, alignment, size);
  if (error == 0) handed_out(*block, size);
  return error;
}

int munmap(void* address, std::size_t size) noexcept {
  const std::uint64_t newest = newest_object();
  const int result = next_munmap.get()(address, size);
  if (result == 0) mark_unmapped(word(address), size, newest);
  return result;
}

int madvise(void* address, std::size_t size, int advice) noexcept {
  const std::uint64_t newest = newest_object();
  const int result = next_madvise.get()(address, size, advice);
  if (result == 0 && (advice == MADV_DONTNEED || advice == MADV_REMOVE))
    mark_unmapped(word(address), size, newest);
  return result;
}

void* mremap(void* address, std::size_t size, std::size_t new_size, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const std::uint64_t newest = newest_object();
  void* moved = next_mremap.get()(address, size, new_size, flags, wanted);
  const std::size_t kept = moved == address ? round_up_to_page(new_size) : 0;
  if (moved != MAP_FAILED && kept < size) mark_unmapped(word(address) + kept, size - kept, newest);
  return moved;
}
}
#pragma GCC visibility pop

}  // namespace rdmasan::shim
