#include "shim/runtime/unwinder.hpp"

#include <dlfcn.h>
#include <unwind.h>

#include "shim/interpose/originals.hpp"
#include "shim/runtime/channel.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();

namespace rdmasan::shim {
namespace {

constinit std::atomic<bool> tried{};
constinit std::atomic<int (*)(void**, int)> backtrace{};
constinit std::atomic<decltype(_Unwind_Backtrace)*> walk{};
constinit std::atomic<decltype(_Unwind_GetIP)*> return_address_of{};
constinit std::atomic<decltype(_Unwind_GetCFA)*> stack_pointer_of{};

template <class Function>
bool bind(std::atomic<Function*>& function, void* library, const char* name) {
  function.store(reinterpret_cast<Function*>(real_look_up(library, name)), relaxed);
  return function.load(relaxed) != nullptr;
}

bool is_loaded() {
  if (!tried.load(std::memory_order_acquire)) {
    void* library = next_dlopen.get()("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr || !bind(walk, library, "_Unwind_Backtrace") ||
        !bind(return_address_of, library, "_Unwind_GetIP") ||
        !bind(stack_pointer_of, library, "_Unwind_GetCFA") || !bind(backtrace, library, "unw_backtrace")) {
      ::dlerror();
      emit_gap(Gap::no_unwinder);
    }
    tried.store(true, std::memory_order_release);
  }
  return backtrace.load(relaxed) != nullptr;
}

}  // namespace

void load_unwinder() { is_loaded(); }

std::size_t read_return_addresses(std::span<void*> addresses) {
  if (!is_loaded()) return 0;
  // The quick way keeps a cache for each thread, and frees it later than ThreadSanitizer can bear.
  if (&__tsan_init == nullptr)
    return backtrace.load(relaxed)(addresses.data(), static_cast<int>(addresses.size()));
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
  if (is_loaded()) walk.load(relaxed)(step, &visitor);
}

}  // namespace rdmasan::shim
