#pragma once

#include <link.h>

#include "shim/abi/api.hpp"
#include "shim/runtime/support.hpp"

// Finding the functions that the hooks stand in for.
namespace rdmasan::shim {

// These call the real dlsym and dlvsym, and not the shim's hooks.
void* real_look_up(void* handle, const char* name);
void* real_look_up(void* handle, const char* name, const char* version);

// Returns null for code that no file holds.
const link_map* module_at(const void* address);
const link_map* shim_module();

// Returns the address in an entry of a module's dynamic section. The dynamic linker does not relocate a
// section that is read-only.
[[gnu::always_inline]] inline Word address_in(const link_map& module, const ElfW(Dyn) & entry) {
  return entry.d_un.d_ptr + (entry.d_un.d_ptr < module.l_addr ? module.l_addr : 0);
}

// Returns null unless `library` itself defines the symbol.
void* symbol_in(const link_map& library, std::string_view name);
// Returns the first definition in a library that was loaded after `library`. It reads the symbol tables,
// because dlsym is hooked, frees memory, and is not safe in a signal handler or a vfork child.
void* symbol_after(const link_map* library, const char* name);
// Returns the definition that the shim's hook hides, such as libc's or a sanitizer's.
inline void* next_symbol(const char* name) { return symbol_after(shim_module(), name); }

// Returns the real function of an EXPORTED row, or null if its library is not loaded.
AnyFunction exported_original(Api api);
// Proposes an original that a program has found in a library of another name. Returns the first proposal.
AnyFunction offer_original(Api api, AnyFunction function);

// A `next_symbol` that is looked up on first use.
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

  // Returns null before the first `get`.
  Function* known() const { return function_.load(relaxed); }

 private:
  const char* name_;
  std::atomic<Function*> function_{};
};

inline constinit Next<void*(const char*, int)> next_dlopen{"dlopen"};
inline constinit Next<void*(void*, const char*)> next_dlsym{"dlsym"};
inline constinit Next<void*(void*, const char*, const char*)> next_dlvsym{"dlvsym"};

// Exports `name`, which runs `statement` and then jumps to the next definition. It needs cpu_shim.hpp.
// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define RDMASAN_BEFORE(name, parameters, statement)                 \
  extern "C" [[gnu::used]] void* rdmasan_choose_##name parameters { \
    statement;                                                      \
    return next_symbol(#name);                                      \
  }                                                                 \
  RDMASAN_TRAMPOLINE(name, rdmasan_choose_##name)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace rdmasan::shim
