#include "shim/runtime/unwinder.hpp"

#include <dlfcn.h>
#include <unwind.h>

#include "shim/runtime/channel.hpp"
#include "shim/runtime/originals.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();

namespace rdmasan::shim {
namespace {

constinit std::atomic<bool> unwinder_tried{};
constinit std::atomic<int (*)(void**, int)> quick_backtrace{};
constinit std::atomic<decltype(_Unwind_Backtrace)*> slow_backtrace{};
constinit std::atomic<decltype(_Unwind_GetIP)*> return_address_of{};
constinit std::atomic<decltype(_Unwind_GetCFA)*> stack_pointer_of{};

template <class Function>
bool bind_symbol(std::atomic<Function*>& function, void* library, const char* name) {
  function.store(reinterpret_cast<Function*>(real_look_up(library, name)), relaxed);
  return function.load(relaxed) != nullptr;
}

}  // namespace

bool load_unwinder() {
  if (!unwinder_tried.load(std::memory_order_acquire)) {
    void* library = next_dlopen.get()("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr || !bind_symbol(slow_backtrace, library, "_Unwind_Backtrace") ||
        !bind_symbol(return_address_of, library, "_Unwind_GetIP") ||
        !bind_symbol(stack_pointer_of, library, "_Unwind_GetCFA") ||
        !bind_symbol(quick_backtrace, library, "unw_backtrace")) {
      ::dlerror();
      emit_gap(Gap::no_unwinder);
    }
    unwinder_tried.store(true, std::memory_order_release);
  }
  return quick_backtrace.load(relaxed) != nullptr;
}

std::size_t read_return_addresses(std::span<void*> addresses) {
  if (!load_unwinder()) return 0;
  // unw_backtrace keeps a cache for each thread, and frees it later than ThreadSanitizer can bear.
  if (&__tsan_init == nullptr)
    return quick_backtrace.load(relaxed)(addresses.data(), static_cast<int>(addresses.size()));
  std::span<void*> rest = addresses;
  walk_frames(
      [](void* state, Word address, Word) {
        auto& free = *static_cast<std::span<void*>*>(state);
        free.front() = as<void>(address);
        return !(free = free.subspan(1)).empty();
      },
      &rest);
  return addresses.size() - rest.size();
}

void walk_frames(FrameVisitor* visit, void* state) {
  std::pair visitor(visit, state);
  const auto step = [](_Unwind_Context* context, void* argument) {
    const auto [function, its_state] = *static_cast<decltype(visitor)*>(argument);
    const Word address = return_address_of.load(relaxed)(context);
    return address != 0 && function(its_state, address, stack_pointer_of.load(relaxed)(context))
               ? _URC_NO_REASON
               : _URC_END_OF_STACK;
  };
  if (load_unwinder()) slow_backtrace.load(relaxed)(step, &visitor);
}

}  // namespace rdmasan::shim
