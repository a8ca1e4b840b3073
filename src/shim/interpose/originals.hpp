#pragma once

#include <link.h>

#include "shim/abi/api.hpp"
#include "shim/runtime/support.hpp"

// Finding the functions that the hooks stand in for.
namespace rdmasan::shim {

// dlsym and dlvsym themselves.
void* real_look_up(void* handle, const char* name);
void* real_look_up(void* handle, const char* name, const char* version);

// Null for code that no file holds.
const link_map* module_at(const void* address);
const link_map* shim_module();

// Null unless that library defines it.
void* symbol_in(const link_map& library, std::string_view name);
// The first definition in a library that was loaded after this one. It comes straight from the symbol tables:
// dlsym is a hook itself, frees memory, and is not safe in a signal handler or a vfork child.
void* symbol_after(const link_map* library, const char* name);
// The definition that the shim's hides, such as libc's or a sanitizer's.
inline void* next_symbol(const char* name) { return symbol_after(shim_module(), name); }

// Null if its library is not loaded.
AnyFunction exported_original(Api api);
// For a library of another name that a program has opened itself. Returns the original that now holds.
AnyFunction offer_original(Api api, AnyFunction function);

template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  Function* get() {
    Function* function = function_.load(relaxed);
    if (function == nullptr) [[unlikely]]
      function_.store(function = reinterpret_cast<Function*>(next_symbol(name_)), relaxed);
    return function;
  }

  // Null before the first `get`.
  Function* known() const { return function_.load(relaxed); }

 private:
  const char* name_;
  std::atomic<Function*> function_{};
};

inline constinit Next<void*(const char*, int)> next_dlopen{"dlopen"};
inline constinit Next<void*(void*, const char*)> next_dlsym{"dlsym"};
inline constinit Next<void*(void*, const char*, const char*)> next_dlvsym{"dlvsym"};

}  // namespace rdmasan::shim
