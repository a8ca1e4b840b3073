#include "preload/shortcuts.hpp"

#include <unwind.h>

#include "preload/originals.hpp"

namespace rdmasan::preload {
namespace {

// Learning costs as much as some tens of plain unwindings.
constexpr std::uint32_t repeats_before_learning = 200;
constexpr int shortcut_bits = 7;

constinit std::array<Shortcut, 1 << shortcut_bits> shortcuts{};

template <class Function>
Function* function_of(void* library, const char* name, std::atomic<Function*>& known) {
  if (known.load(relaxed) == nullptr)
    known.store(reinterpret_cast<Function*>(real_dlsym(library, name)), relaxed);
  return known.load(relaxed);
}

constinit std::atomic<decltype(_Unwind_Backtrace)*> walk{};
constinit std::atomic<decltype(_Unwind_GetIP)*> return_address_of{};
constinit std::atomic<decltype(_Unwind_GetCFA)*> stack_pointer_of{};

}  // namespace

Shortcut* Shortcut::enter(Word frame, std::uint64_t context) {
  Shortcut& shortcut = shortcuts[scatter(frame ^ scatter(context)) >> (64 - shortcut_bits)];
  if (!shortcut.busy_.try_lock()) return nullptr;
  if (shortcut.frame_ != frame || shortcut.context_ != context) {
    shortcut.frame_ = frame;
    shortcut.context_ = context;
    shortcut.stack_ = shortcut.depth_ = 0;
  }
  return &shortcut;
}

void Shortcut::note(std::uint32_t stack, void* library) {
  if (std::exchange(stack_, stack) != stack) repeats_ = depth_ = 0;
  if (++repeats_ == repeats_before_learning && library != nullptr) learn(library);
}

void Shortcut::learn(void* library) {
  depth_ = 0;
  if (function_of(library, "_Unwind_Backtrace", walk) == nullptr ||
      function_of(library, "_Unwind_GetIP", return_address_of) == nullptr ||
      function_of(library, "_Unwind_GetCFA", stack_pointer_of) == nullptr)
    return;
  const auto take_frame = [](_Unwind_Context* context, void* argument) {
    Shortcut& self = *static_cast<Shortcut*>(argument);
    const Place place{stack_pointer_of.load(relaxed)(context) - sizeof(Word),
                      return_address_of.load(relaxed)(context)};
    if (self.depth_ == 0 && place.address <= self.frame_) return _URC_NO_REASON;  // still inside this call
    // A signal's frame, for one, keeps its return address elsewhere.
    const bool is_usual = (self.depth_ == 0 ? place.address == self.frame_ + sizeof(Word)
                                            : place.address > self.places_[self.depth_ - 1].address) &&
                          *as<const Word>(place.address) == place.value;
    if (!is_usual) {
      self.depth_ = 0;
      return _URC_END_OF_STACK;
    }
    self.places_[self.depth_++] = place;
    return self.depth_ < self.places_.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  walk.load(relaxed)(take_frame, this);
}

}  // namespace rdmasan::preload
