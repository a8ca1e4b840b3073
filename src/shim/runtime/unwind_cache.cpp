#include "shim/runtime/unwind_cache.hpp"

#include "cpu_shim.hpp"
#include "shim/runtime/unwinder.hpp"

namespace rdmasan::shim {
namespace {

// Learning costs as much as some tens of plain unwindings.
constexpr std::uint32_t repeats_before_learning = 200;
constexpr int cache_bits = 7;

constinit std::array<UnwindCache, 1 << cache_bits> caches{};

}  // namespace

UnwindCache* UnwindCache::enter(Word frame, std::uint64_t context) {
  UnwindCache& cache = caches[hash_of(frame ^ hash_of(context)) >> (64 - cache_bits)];
  if (!cache.busy_.try_lock()) return nullptr;
  if (cache.frame_ != frame || cache.context_ != context) {
    cache.frame_ = frame;
    cache.context_ = context;
    cache.stack_ = cache.depth_ = 0;
  }
  return &cache;
}

void UnwindCache::note(std::uint32_t stack) {
  if (std::exchange(stack_, stack) != stack) repeats_ = depth_ = 0;
  if (++repeats_ != repeats_before_learning) return;
  depth_ = 0;
  walk_frames([](void* self, Word address,
                 Word slot) { return static_cast<UnwindCache*>(self)->learn(slot, address); },
              this);
}

bool UnwindCache::learn(Word slot, Word return_address) {
  if (depth_ == 0 && slot <= frame_) return true;  // skip the frames of the cache itself
  const bool is_next =
      depth_ == 0 ? slot == cpu::return_slot_from_fp(frame_) : slot > places_[depth_ - 1].address;
  // Give up on a frame that keeps its return address elsewhere, as a signal handler's does.
  if (!is_next || cpu::without_signature(*as<const Word>(slot)) != return_address) {
    depth_ = 0;
    return false;
  }
  places_[depth_++] = {slot, *as<const Word>(slot)};
  return depth_ < places_.size();
}

}  // namespace rdmasan::shim
