#pragma once

#include "preload/api.hpp"
#include "preload/support.hpp"

// Finding the functions that the hooks stand in for.
namespace rdmasan::preload {

void* real_dlsym(void* handle, const char* name);
void* real_dlvsym(void* handle, const char* name, const char* version);

// Straight from libc's symbol table, without the dynamic linker: it cannot recurse into a hook or allocate.
void* libc_symbol(const char* name);

// Null if its library is not loaded.
AnyFunction exported_original(Api api);
// For a library of another name that a program has opened itself. Returns the original that now holds.
AnyFunction offer_original(Api api, AnyFunction function);

// The next definition after the shim's, such as libc's or a sanitizer's.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  Function* get() {
    Function* function = function_.load(relaxed);
    return function != nullptr ? function : resolve();
  }

 private:
  [[gnu::noinline]] Function* resolve();

  const char* name_;
  std::atomic<Function*> function_{};
};

void* next_symbol(const char* name, bool& lasting);

template <class Function>
Function* Next<Function>::resolve() {
  bool lasting = false;
  auto* function = reinterpret_cast<Function*>(next_symbol(name_, lasting));
  if (lasting) function_.store(function, relaxed);
  return function;
}

}  // namespace rdmasan::preload
