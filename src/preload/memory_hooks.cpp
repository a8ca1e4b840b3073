#include "preload/memory_hooks.hpp"

#include <malloc.h>

#include "preload/originals.hpp"

namespace rdmasan::preload {
namespace {

// Providers put their own fields before the public struct, but never this many.
constexpr Word most_handle_offset = 1024;

constinit Next<void(void*)> next_free("free");
thread_local Quarantine::Watch watch;

bool holds_back(void* block) {
  const Word offset = watch.address - word(block);
  if (offset > most_handle_offset || (offset > 0 && offset >= ::malloc_usable_size(block))) return false;
  watch = {0, block};
  return true;
}

}  // namespace

Quarantine::Quarantine(Word address) : outer_(std::exchange(watch, {address, nullptr})) {}
Quarantine::~Quarantine() { watch = outer_; }
void* Quarantine::block() const { return watch.block; }

void free_unwatched(void* block) { next_free.get()(block); }

}  // namespace rdmasan::preload

using namespace rdmasan::preload;

extern "C" [[gnu::visibility("default")]] void free(void* block) noexcept {
  if (watch.address != 0 && holds_back(block)) [[unlikely]]
    return;
  next_free.get()(block);
}
