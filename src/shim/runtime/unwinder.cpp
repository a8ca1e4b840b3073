#include "shim/runtime/unwinder.hpp"

#include <dlfcn.h>
#include <unwind.h>

#include "cpu_shim.hpp"
#include "shim/runtime/originals.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();

namespace rdmasan::shim {
namespace {

constinit std::atomic<bool> unwinder_tried{};
constinit std::atomic<int (*)(void**, int)> quick_backtrace{};

struct Unwinder {
  decltype(_Unwind_Backtrace)* backtrace;
  decltype(_Unwind_GetIP)* return_address_of;
  decltype(_Unwind_GetCFA)* stack_pointer_of;
  decltype(_Unwind_GetGR)* register_of;
};

constexpr Unwinder from_libgcc{_Unwind_Backtrace, _Unwind_GetIP, _Unwind_GetCFA, _Unwind_GetGR};
constinit Unwinder from_libunwind{};  // it may be read once `quick_backtrace` is set

template <class Function>
bool bind_symbol(Function*& function, void* library, const char* name) {
  function = reinterpret_cast<Function*>(real_look_up(library, name));
  return function != nullptr;
}

}  // namespace

bool load_unwinder() {
  if (!cpu::suits_libunwind) return false;
  if (!unwinder_tried.load(relaxed) && !unwinder_tried.exchange(true) && next_dlopen.get() != nullptr) {
    void* library = next_dlopen.get()("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    decltype(quick_backtrace)::value_type quick = nullptr;
    if (library != nullptr && bind_symbol(from_libunwind.backtrace, library, "_Unwind_Backtrace") &&
        bind_symbol(from_libunwind.return_address_of, library, "_Unwind_GetIP") &&
        bind_symbol(from_libunwind.stack_pointer_of, library, "_Unwind_GetCFA") &&
        bind_symbol(from_libunwind.register_of, library, "_Unwind_GetGR") &&
        bind_symbol(quick, library, "unw_backtrace")) {
      quick_backtrace.store(quick, std::memory_order_release);
    } else {
      ::dlerror();
    }
  }
  return quick_backtrace.load(std::memory_order_acquire) != nullptr;
}

std::size_t read_return_addresses(std::span<void*> addresses) {
  // unw_backtrace keeps a cache of 256 KiB for each thread, which only a thread that often unwinds is given.
  // It frees the cache later than ThreadSanitizer can bear.
  static constinit thread_local int slow_unwindings_left = 16;
  if (slow_unwindings_left > 0) --slow_unwindings_left;
  if (slow_unwindings_left == 0 && load_unwinder() && &__tsan_init == nullptr)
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
  struct Walk {
    const Unwinder& unwinder;
    FrameVisitor* visit;
    void* state;
    cpu::ReturnSlots slots;
  } whole{load_unwinder() ? from_libunwind : from_libgcc, visit, state};
  const auto step = [](_Unwind_Context* context, void* argument) {
    Walk& walk = *static_cast<Walk*>(argument);
    const Word address = walk.unwinder.return_address_of(context);
    if (address == 0) return _URC_END_OF_STACK;
    const Word slot = walk.slots.next(walk.unwinder.stack_pointer_of(context),
                                      [&](int number) { return walk.unwinder.register_of(context, number); });
    return walk.visit(walk.state, address, slot) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  whole.unwinder.backtrace(step, &whole);
}

}  // namespace rdmasan::shim
