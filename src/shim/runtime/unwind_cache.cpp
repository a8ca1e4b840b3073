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
  walk_frames(
      [](void* self, Word address, Word stack_pointer) {
        return static_cast<UnwindCache*>(self)->learn({cpu::return_slot_from_sp(stack_pointer), address});
      },
      this);
}

bool UnwindCache::learn(Place place) {
  if (depth_ == 0 && place.address <= frame_) return true;  // skip the frames of the cache itself
  const bool is_next = depth_ == 0 ? place.address == cpu::return_slot_from_fp(frame_)
                                   : place.address > places_[depth_ - 1].address;
  // Give up on a frame that keeps its return address elsewhere, as a signal handler's does.
  if (!is_next || *as<const Word>(place.address) != place.value) {
    depth_ = 0;
    return false;
  }
  places_[depth_++] = place;
  return depth_ < places_.size();
}

}  // namespace rdmasan::shim
