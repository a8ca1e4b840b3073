// Hooks of the dynamic linker. A lookup on a library's own handle ignores preloads, and NCCL and brpc bind
// the verbs that way, so they are given our hooks. A caller that means to patch a function never is.
#include <dlfcn.h>

#include <optional>

#include "cpu_shim.hpp"
#include "shim/objects/lifecycle.hpp"
#include "shim/runtime/channel.hpp"
#include "shim/runtime/originals.hpp"
#include "shim/runtime/stacks.hpp"
#include "shim/runtime/unknown_calls.hpp"

namespace rdmasan::shim {
namespace {

constinit Next<int(void*)> next_dlclose("dlclose");

// This filter calls nothing, because a sanitizer looks up its own functions before it can serve any.
bool is_named_like_a_verb(const char* name) {
  for (const char* at = name; at != nullptr && at[0] != '\0' && at[1] != '\0'; ++at) {
    // It looks for the end of "ibv_", "mlx5dv_" or "rdma_", and must not find one in "lgamma_r".
    if (at > name + 1 && at[1] == '_' &&
        ((at[0] == 'v' && (at[-1] == 'b' || at[-1] == 'd')) ||
         (at[0] == 'a' && at[-1] == 'm' && at[-2] == 'd')))
      return true;
  }
  return false;
}

std::optional<Api> exported_api(const char* name) {
  if (!is_named_like_a_verb(name)) return std::nullopt;
  for (std::size_t i = 0; i < api_rows.size(); ++i) {
    if (api_rows[i].version != nullptr && std::strcmp(name, api_rows[i].name) == 0)
      return static_cast<Api>(i);
  }
  return std::nullopt;
}

bool is_in_shim(const void* address) { return address != nullptr && module_at(address) == shim_module(); }

// UCX, libfabric and Open MPI look these functions up and overwrite their code, to learn when registered
// memory goes. They must get libc's code, because libc's own calls never pass through the shim.
bool is_patched_by_caches(const char* name) {
  // This avoids strcmp, which a sanitizer cannot serve while it is still looking up its own functions.
  const std::string_view text = name != nullptr ? name : "";
  return text == "munmap" || text == "madvise" || text == "mremap" || text == "mmap" || text == "mmap64" ||
         text == "shmat" || text == "shmdt" || text == "brk" || text == "sbrk";
}

void* substitute(const char* name, const auto& look_up, void* handle) {
  const Api api = exported_api(name).value_or(Api{});
  const AnyFunction original = exported_original(api);
  void* found = look_up(handle);
  if (found == nullptr) return nullptr;
  // A program that probes for a verb must not find it only because the shim has it.
  if (is_in_shim(found)) return original != nullptr ? found : look_up(RTLD_NEXT);
  // Any other address is a verb of the old ABI, which calls the new one through us.
  const auto function = reinterpret_cast<AnyFunction>(found);
  return function == offer_original(api, function) ? reinterpret_cast<void*>(hook_of(api)) : found;
}

// Stands in for dlsym, or with a version for dlvsym.
template <class... Version>
void* look_up_verb(void* handle, const char* name, Version... version) {
  return substitute(
      name, [&](void* in) { return real_look_up(in, name, version...); }, handle);
}

template <class... Version>
void* look_past_shim(void* handle, const char* name, Version... version) {
  void* found = real_look_up(handle, name, version...);
  if (!is_in_shim(found)) return found;
  emit_gap(Gap::unmap_looked_up);
  return real_look_up(RTLD_NEXT, name, version...);
}

// RTLD_NEXT finds the shim when the program or an earlier preload asks. A caller that defines the function
// itself, as a sanitizer does, only wants to pass calls on, and not to patch it.
bool may_patch_next(const link_map* caller, const char* name) {
  return is_in_shim(symbol_after(caller, name)) && symbol_in(*caller, name) == nullptr;
}

// Before glibc 2.34, a program without libdl can still reach these hooks through a weak reference.
void* or_nothing(void* function) {
  void* (*const nothing)() = []() -> void* { return nullptr; };
  return function != nullptr ? function : reinterpret_cast<void*>(nothing);
}

template <class... Version>
void* choose_lookup(void* real, void* handle, const char* name, const void* caller) {
  if (real == nullptr) return or_nothing(real);
  if (is_named_like_a_verb(name)) emit_if_unknown_call(name);
  if (is_patched_by_caches(name) && (handle != RTLD_NEXT || may_patch_next(module_at(caller), name)))
    return reinterpret_cast<void*>(look_past_shim<Version...>);
  return handle != RTLD_NEXT && exported_api(name) ? reinterpret_cast<void*>(look_up_verb<Version...>) : real;
}

// A library may have been loaded since the last device was opened.
[[gnu::destructor]] void look_at_imports_last() {
  if (is_announced()) emit_unknown_imports();
}

}  // namespace

extern "C" [[gnu::used]] void* rdmasan_choose_dlsym(void* handle, const char* name, Word, Word, Word, Word,
                                                    const void* caller) {
  return choose_lookup<>(reinterpret_cast<void*>(next_dlsym.get()), handle, name, caller);
}

extern "C" [[gnu::used]] void* rdmasan_choose_dlvsym(void* handle, const char* name, Word, Word, Word, Word,
                                                     const void* caller) {
  return choose_lookup<const char*>(reinterpret_cast<void*>(next_dlvsym.get()), handle, name, caller);
}

extern "C" [[gnu::used]] void* rdmasan_choose_dlopen(const char* /*file*/, int flags) {
  if ((flags & RTLD_DEEPBIND) != 0) emit_gap(Gap::deep_bind);
  return or_nothing(reinterpret_cast<void*>(next_dlopen.get()));
}

extern "C" [[gnu::used]] void* rdmasan_choose_dlmopen(Lmid_t name_space, const char* /*file*/, int flags) {
  if (name_space != LM_ID_BASE || (flags & RTLD_DEEPBIND) != 0) emit_gap(Gap::deep_bind);
  return or_nothing(next_symbol("dlmopen"));
}

RDMASAN_TRAMPOLINE(dlsym, rdmasan_choose_dlsym);
RDMASAN_TRAMPOLINE(dlvsym, rdmasan_choose_dlvsym);
RDMASAN_TRAMPOLINE(dlopen, rdmasan_choose_dlopen);
RDMASAN_TRAMPOLINE(dlmopen, rdmasan_choose_dlmopen);

extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  if (is_announced()) emit_unknown_imports();
  const int result = next_dlclose.get()(handle);
  forget_stacks();
  return result;
}

}  // namespace rdmasan::shim
