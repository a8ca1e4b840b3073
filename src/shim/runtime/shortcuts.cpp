#include "shim/runtime/shortcuts.hpp"

#include "shim/runtime/unwinder.hpp"

namespace rdmasan::shim {
namespace {

// Learning costs as much as some tens of plain unwindings.
constexpr std::uint32_t repeats_before_learning = 200;
constexpr int shortcut_bits = 7;

constinit std::array<Shortcut, 1 << shortcut_bits> shortcuts{};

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

void Shortcut::note(std::uint32_t stack) {
  if (std::exchange(stack_, stack) != stack) repeats_ = depth_ = 0;
  if (++repeats_ != repeats_before_learning) return;
  depth_ = 0;
  walk_frames(
      [](void* self, Word address, Word stack_pointer) {
        return static_cast<Shortcut*>(self)->learn({stack_pointer - sizeof(Word), address});
      },
      this);
}

bool Shortcut::learn(Place place) {
  if (depth_ == 0 && place.address <= frame_) return true;  // still inside this call
  const bool is_next =
      depth_ == 0 ? place.address == frame_ + sizeof(Word) : place.address > places_[depth_ - 1].address;
  // A signal's frame, for one, keeps its return address elsewhere.
  if (!is_next || *as<const Word>(place.address) != place.value) {
    depth_ = 0;
    return false;
  }
  places_[depth_++] = place;
  return depth_ < places_.size();
}

}  // namespace rdmasan::shim
