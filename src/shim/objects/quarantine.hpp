#pragma once

#include <malloc.h>

#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {

inline constinit Next<void(void*)> next_free{"free"};

// While a Quarantine exists, the hook of free() keeps the block that holds `address` and does not free it.
// The shim for --checks lifecycle has no such hook, so it keeps nothing.
class Quarantine {
 public:
  struct Watch {
    Word address;
    void* block;
  };
  static inline constinit thread_local Watch watch{};

  explicit Quarantine(Word address) : outer_(std::exchange(watch, {address, nullptr})) {}
  Quarantine(const Quarantine&) = delete;
  Quarantine& operator=(const Quarantine&) = delete;
  ~Quarantine() { watch = outer_; }

  // The hook of free() asks this. It is inlined there, where a sanitizer must not instrument it.
  [[gnu::always_inline]] static bool takes(void* freed) {
    // Providers put their own fields before the public struct, but never this many bytes of them.
    constexpr Word max_handle_offset = 1024;
    const Word offset = watch.address - word(freed);
    if (watch.address == 0 || offset > max_handle_offset ||
        (offset > 0 && offset >= ::malloc_usable_size(freed)))
      return false;
    watch = {0, freed};
    return true;
  }
  void* block() const { return watch.block; }

 private:
  Watch outer_;
};

}  // namespace rdmasan::shim
