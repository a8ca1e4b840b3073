#pragma once

#include "preload/support.hpp"

namespace rdmasan::preload {

// While it lives, the library's free() of the block that holds `address` is held back.
class Quarantine {
 public:
  explicit Quarantine(Word address);
  Quarantine(const Quarantine&) = delete;
  Quarantine& operator=(const Quarantine&) = delete;
  ~Quarantine();

  void* block() const;

  struct Watch {
    Word address;
    void* block;
  };

 private:
  Watch outer_;
};

void free_unwatched(void* block);

}  // namespace rdmasan::preload
