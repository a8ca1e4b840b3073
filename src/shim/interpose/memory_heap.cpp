// The hooks that show when registered memory is freed, and when the heap hands it out again.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu_shim.hpp"
#include "shim/datapath/heap_blocks.hpp"
#include "shim/datapath/pinned.hpp"
#include "shim/objects/quarantine.hpp"

namespace rdmasan::shim {
namespace {

constinit Next<void*(std::size_t)> next_malloc("malloc"), next_valloc("valloc"), next_pvalloc("pvalloc");
constinit Next<void*(std::size_t, std::size_t)> next_calloc("calloc"), next_memalign("memalign"),
    next_aligned_alloc("aligned_alloc");
constinit Next<int(void**, std::size_t, std::size_t)> next_posix_memalign("posix_memalign");
constinit Next<void*(void*, std::size_t)> next_realloc("realloc");

// Another allocator may hand a block out again past these hooks, as through its own operator new. A heap
// with memory tags counts as another allocator's.
std::atomic<bool> heap_is_glibcs;

// glibc unmaps a large block without calling munmap, so mincore is asked afterwards whether it is gone.
[[gnu::noinline]] void* release_block(void* block, std::size_t size, const auto& action) {
  const std::uint64_t newest = newest_object();
  if (heap_is_glibcs.load(relaxed))
    mark_stale(word(block), word(block) + size, Health::freed, newest, Api::free_);
  void* result = action();
  const KeepErrno keep;
  const Word page_size = ::getpagesize();
  const Word first_page = word(block) / page_size * page_size;
  unsigned char resident = 0;
  if (size >= page_size && ::mincore(as<void>(first_page), 1, &resident) != 0 && errno == ENOMEM)
    mark_stale(first_page, round_up_to_page(first_page + size), Health::unmapped, newest, Api::free_);
  notice_trim(Api::free_);
  return result;
}

// Returns the size of the block if it may hold a region, and otherwise 0.
std::size_t registered_size(void* block) {
  if (pinned_regions.load(relaxed) == 0 || block == nullptr) return 0;
  const std::size_t size = ::malloc_usable_size(block);
  return may_hold_region(word(block), word(block) + size) ? size : 0;
}

[[gnu::constructor]] void recognise_heap() {
  const auto library_of = [](const void* function) {
    Dl_info info{};
    return ::dladdr(function, &info) != 0 ? info.dli_fbase : function;
  };
  const KeepErrno keep;
  heap_is_glibcs.store(library_of(next_symbol("free")) == library_of(next_symbol("gnu_get_libc_version")) &&
                           !cpu::may_tag_heap(),
                       relaxed);
}

bool is_surely_unregistered(void* block) {
  if (pinned_regions.load(relaxed) == 0 || block == nullptr) return true;
  if (!heap_is_glibcs.load(relaxed)) return false;
  // A call of malloc_usable_size would cost half as much as the free.
  const Word size = header_of(word(block));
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

[[gnu::always_inline]] inline bool is_worth_listing(std::size_t size) {
  return size >= smallest_listed_block && heap_is_glibcs.load(relaxed);
}

void* handed_out(void* block, std::size_t size, bool was_kept = false) {
  // The block's header is included, or it would be left over as a range of its own.
  if (block != nullptr && freed_regions.load(relaxed) != 0)
    revive(word(block) - sizeof(Word), word(block) + ::malloc_usable_size(block), was_kept);
  return is_worth_listing(size) ? list_block(block) : block;
}

template <class Function, class... Parameters>
[[gnu::noinline]] void* allocate_carefully(Next<Function>& next, std::size_t size, Parameters... parameters) {
  notice_trim(std::nullopt);
  if (freed_regions.load(relaxed) == 0 && !is_worth_listing(size)) return next.get()(parameters...);
  return handed_out(next.get()(parameters...), size);
}

// A sanitizer behind us is reached by a tail call, so that it sees the program as its caller.
template <class Function, class... Parameters>
[[gnu::always_inline]] inline void* allocate(Next<Function>& next, std::size_t size,
                                             Parameters... parameters) {
  Function* function = next.known();
  if (function == nullptr || freed_regions.load(relaxed) != 0 || is_heap_trimmed()) [[unlikely]]
    return allocate_carefully(next, size, parameters...);
  if (is_worth_listing(size)) return list_block(function(parameters...));
  return function(parameters...);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void free(void* block) noexcept {
  unlist_block(block);
  const auto next = next_free.known();
  if (Quarantine::watch.address == 0 && next != nullptr && is_surely_unregistered(block)) return next(block);
  free_carefully(block);
}

void* realloc(void* block, std::size_t new_size) noexcept {
  unlist_block(block);
  const std::size_t size = registered_size(block);
  if (size == 0) return allocate(next_realloc, new_size, block, new_size);
  notice_trim(std::nullopt);
  void* moved = release_block(block, size, [&] { return next_realloc.get()(block, new_size); });
  if (moved == nullptr && new_size != 0) handed_out(block, size, true);
  return handed_out(moved, new_size, moved == block);
}

void* malloc(std::size_t size) noexcept { return allocate(next_malloc, size, size); }
void* valloc(std::size_t size) noexcept { return allocate(next_valloc, size, size); }
void* pvalloc(std::size_t size) noexcept { return allocate(next_pvalloc, size, size); }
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
  notice_trim(std::nullopt);
  const int error = next_posix_memalign.get()(block, alignment, size);
  if (error == 0) handed_out(*block, size);
  return error;
}
}
#pragma GCC visibility pop

}  // namespace rdmasan::shim
