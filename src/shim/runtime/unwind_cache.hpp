#pragma once

#include <span>

#include "shim/abi/protocol.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

// A cache of stack ids, which hits if the return addresses are still in the same stack slots. They are
// compared from the innermost out, so each place that is read is inside a frame that has just been confirmed.
class UnwindCache {
 public:
  // The one for a call at this place on a stack, or null if another thread has it. Give it back with `leave`.
  static UnwindCache* enter(Word frame, std::uint64_t context);
  void leave() { busy_.unlock(); }

  // 0 unless the thread's stack is the one that was learnt.
  std::uint32_t recognise() const {
    for (const Place& place : std::span(places_).first(depth_)) {
      if (*as<const Word>(place.address) != place.value) return 0;
    }
    return depth_ > 0 ? stack_ : 0;
  }

  // Takes what unwinding has found.
  void note(std::uint32_t stack);

 private:
  struct Place {
    Word address;
    Word value;
  };

  bool learn(Place place);  // false when it is done

  SpinLock busy_;
  std::uint32_t stack_ = 0;
  std::uint32_t repeats_ = 0;
  std::uint32_t depth_ = 0;
  Word frame_ = 0;
  std::uint64_t context_ = 0;
  std::array<Place, max_frames> places_{};
};

}  // namespace rdmasan::shim
