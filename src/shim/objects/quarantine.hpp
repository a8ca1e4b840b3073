#pragma once

#include "shim/interpose/originals.hpp"

namespace rdmasan::shim {

inline constinit Next<void(void*)> next_free{"free"};

// While it lives, the library's free() of the block that holds `address` is held back. In the shim that has
// no memory hooks, nothing ever is.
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

  void* block() const { return watch.block; }

 private:
  Watch outer_;
};

}  // namespace rdmasan::shim
