#pragma once

#include <span>

#include "shim/abi/stack_records.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

// This leaves room for the shim's own frames, whose number depends on the unwinder.
inline constexpr std::size_t max_unwound_frames = max_frames + 12;

// A cache of stack ids, which hits if the return addresses are still in the same stack slots. They are
// compared from the innermost out, so each place that is read is inside a frame that has just been confirmed.
class UnwindCache {
 public:
  // Locks and returns the entry for a call from this frame, or null if another thread holds the entry.
  // `context` is whatever else the stack id depends on. The caller must then call `leave`.
  static UnwindCache* enter(Word frame, std::uint64_t context);
  void leave() { busy_.unlock(); }

  // Returns the cached id if this thread's stack is the one that was learnt, and otherwise 0.
  std::uint32_t recognise() const {
    for (const Place& place : std::span(places_).first(depth_)) {
      if (*as<const Word>(place.address) != place.value) return 0;
    }
    return depth_ > 0 ? stack_ : 0;
  }

  // Counts a stack that had to be unwound. One that repeats often enough is learnt.
  void note(std::uint32_t stack);

 private:
  struct Place {
    Word address;
    Word value;
  };

  bool learn(Word slot, Word return_address);  // returns whether it wants the next frame

  SpinLock busy_;
  std::uint32_t stack_ = 0;
  std::uint32_t repeats_ = 0;
  std::uint32_t depth_ = 0;
  Word frame_ = 0;
  std::uint64_t context_ = 0;
  std::array<Place, max_unwound_frames> places_{};
};

}  // namespace rdmasan::shim
