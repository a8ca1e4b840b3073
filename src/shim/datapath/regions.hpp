#pragma once

#include "shim/objects/checks.hpp"
#include "shim/objects/create_arguments.hpp"
#include "shim/runtime/mappings.hpp"

// Memory regions by their local key.
namespace rdmasan::shim {

enum class Health : std::uint8_t { valid, freed, unmapped, deregistered };

// The fields that the fast paths touch come first.
struct alignas(64) Region : Node<Region> {
  std::uint64_t start;        // the address by which an SGE names the first byte
  std::uint64_t safe_length;  // less than `length` if the MR outruns the heap block at which it begins
  std::uint32_t pd;           // the kernel's handle, which a parent domain shares with its PD
  bool writable;
  std::atomic<Health> health;
  bool indexed;
  const Handle* mr;

  std::uint64_t length;
  std::uint32_t remote_key;
  bool is_remote;  // peers may use it
  bool is_listed;  // among the session's stale keys
  Word memory;     // the address that the MR pins in this process, or 0
  // These are readings of `region_clock`. Memory that malloc hands out again is still lost to older receives.
  std::uint64_t born_at, lost_at;
  StaleRanges stale;  // empty while the region is valid
  // These describe the last loss of memory.
  bool was_freed;
  std::uint32_t freed_stack;
  Word witness;     // a page that was resident when the block was freed, or 0
  Backing backing;  // of the memory that was unmapped
  Region *next_in_list, *previous_in_list, *newer, *older;
};

inline constinit Index<Region> regions{};
// It ticks whenever a region is made or loses memory.
inline constinit std::atomic<std::uint64_t> region_clock{};

// Holds `regions_lock`. A signal handler may map memory at any time, so the hooks ask whether their own
// thread has it.
class RegionsGuard {
 public:
  static inline constinit thread_local std::atomic<bool> is_held{};

  RegionsGuard() {
    is_held.store(true, relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    regions_lock.lock();
  }
  RegionsGuard(const RegionsGuard&) = delete;
  RegionsGuard& operator=(const RegionsGuard&) = delete;
  ~RegionsGuard() {
    regions_lock.unlock();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    is_held.store(false, relaxed);
  }
};

inline std::uint64_t key_in(std::uint32_t device, std::uint32_t number) {
  return std::uint64_t{device} << 32 | number;
}

// A cache rounds and merges its MRs, so a range that lies wholly past the block may be another block.
inline bool outruns_block(std::uint64_t offset, std::uint64_t size, std::uint64_t block_size) {
  return offset < block_size && offset + size > block_size;
}

void add_region(Handle& handle, const ibv_mr& mr, const std::optional<Registration>& given);
void change_region(Handle& handle, const Invocation& rereg);
void retire_region(Region& region);
void drop_region(Region& region);

}  // namespace rdmasan::shim
