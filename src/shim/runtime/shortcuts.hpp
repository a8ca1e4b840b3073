#pragma once

#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

// A cache that leads from a key to its item in one step. Only a slow path opens a shortcut, after it has made
// all the checks that the fast path leaves out. The item holds the key in `field`, so clearing that closes
// the shortcut. Items must come from a Pool.
template <class Item, std::atomic<std::uint64_t> Item::*field>
class Shortcuts {
 public:
  [[gnu::always_inline]] Item* find(std::uint64_t key) const {
    Item* item = places_[place_of(key)].load(std::memory_order_acquire);
    return leads_to(key, item) ? item : nullptr;
  }

  [[gnu::always_inline]] static bool leads_to(std::uint64_t key, const Item* item) {
    return item != nullptr && (item->*field).load(relaxed) == ~key;
  }

  // `is_allowed` is asked again afterwards, in case another thread has closed the shortcut meanwhile.
  void open(std::uint64_t key, Item& item, const auto& is_allowed) {
    if (find(key) == &item || !is_allowed()) return;
    is_used_.store(true, relaxed);
    (item.*field).exchange(~key);
    places_[place_of(key)].store(&item, std::memory_order_release);
    if (!is_allowed()) close(item);
  }

  static void close(Item& item) { (item.*field).exchange(0); }

  // Only entries that are in use are written, so that a forked child copies few pages.
  void clear() {
    if (!is_used_.exchange(false, relaxed)) return;
    for (std::atomic<Item*>& place : places_) {
      if (place.load(relaxed) != nullptr) place.store(nullptr, relaxed);
    }
  }

 private:
  static constexpr int bits = 13;
  static std::size_t place_of(std::uint64_t key) {
    return static_cast<std::uint32_t>(key) * 0x9e3779b1U >> (32 - bits);
  }

  std::array<std::atomic<Item*>, 1 << bits> places_{};
  std::atomic<bool> is_used_{};
};

}  // namespace rdmasan::shim
