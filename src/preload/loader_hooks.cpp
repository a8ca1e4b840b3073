// A lookup on a library's own handle ignores preloads, and that is how NCCL, brpc and others bind the verbs.
#include <dlfcn.h>

#include <optional>

#include "preload/channel.hpp"
#include "preload/hooks.hpp"
#include "preload/originals.hpp"
#include "preload/stacks.hpp"
#include "preload/trampoline.hpp"

namespace rdmasan::preload {
namespace {

constinit Next<int(void*)> next_dlclose("dlclose");

std::optional<Api> exported_api(const char* name) {
  for (std::size_t i = 0; name != nullptr && i < api_rows.size(); ++i) {
    if (api_rows[i].version != nullptr && name[0] == api_rows[i].name[0] &&
        std::strcmp(name, api_rows[i].name) == 0) {
      return static_cast<Api>(i);
    }
  }
  return std::nullopt;
}

bool is_in_shim(void* address) {
  Dl_info ours;
  Dl_info theirs;
  return ::dladdr(&next_dlclose, &ours) != 0 && ::dladdr(address, &theirs) != 0 &&
         ours.dli_fbase == theirs.dli_fbase;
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

void* substituting_dlsym(void* handle, const char* name) {
  return substitute(
      name, [&](void* in) { return real_dlsym(in, name); }, handle);
}

void* substituting_dlvsym(void* handle, const char* name, const char* version) {
  return substitute(
      name, [&](void* in) { return real_dlvsym(in, name, version); }, handle);
}

bool concerns_us(void* handle, const char* name) {
  return handle != RTLD_NEXT && exported_api(name).has_value();
}

}  // namespace

extern "C" [[gnu::used]] void* rdmasan_choose_dlsym(void* handle, const char* name) {
  return concerns_us(handle, name) ? reinterpret_cast<void*>(substituting_dlsym)
                                   : reinterpret_cast<void*>(next_dlsym.get());
}

extern "C" [[gnu::used]] void* rdmasan_choose_dlvsym(void* handle, const char* name) {
  return concerns_us(handle, name) ? reinterpret_cast<void*>(substituting_dlvsym)
                                   : reinterpret_cast<void*>(next_dlvsym.get());
}

extern "C" [[gnu::used]] void* rdmasan_choose_dlopen(const char* /*file*/, int flags) {
  if ((flags & RTLD_DEEPBIND) != 0) tell_gap(Gap::deep_bind);
  return reinterpret_cast<void*>(next_dlopen.get());
}

RDMASAN_TRAMPOLINE(dlsym, rdmasan_choose_dlsym);
RDMASAN_TRAMPOLINE(dlvsym, rdmasan_choose_dlvsym);
RDMASAN_TRAMPOLINE(dlopen, rdmasan_choose_dlopen);

extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  const int result = next_dlclose.get()(handle);
  forget_stacks();
  return result;
}

}  // namespace rdmasan::preload
