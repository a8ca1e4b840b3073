// Stands in for the functions that would tie the shim to a glibc newer than 2.28. The linker sends the shim's
// calls here, and those of libgcc's unwinder. CMakeLists.txt reads the names from this file.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <span>

#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker sets these names
extern "C" {

// Before glibc 2.34 these are in libdl and libpthread. libibverbs loads both, but another process may lack
// them, and then the call fails.
#define RDMASAN_IF_LOADED(name, failure, parameters, ...)                        \
  auto __wrap_##name parameters->decltype(::name(__VA_ARGS__)) {                 \
    static constinit Next<decltype(::name(__VA_ARGS__)) parameters> next(#name); \
    return next.get() != nullptr ? next.known()(__VA_ARGS__) : (failure);        \
  }
RDMASAN_IF_LOADED(dladdr, 0, (const void* address, Dl_info* info), address, info)
RDMASAN_IF_LOADED(dladdr1, 0, (const void* address, Dl_info* info, void** extra, int flags), address, info,
                  extra, flags)
RDMASAN_IF_LOADED(dlerror, nullptr, ())
RDMASAN_IF_LOADED(pthread_mutex_trylock, ENOSYS, (pthread_mutex_t * mutex), mutex)
RDMASAN_IF_LOADED(pthread_mutex_consistent, ENOSYS, (pthread_mutex_t * mutex), mutex)
// A sanitizer must see an unlock only if it saw the lock.
RDMASAN_IF_LOADED(pthread_mutex_unlock, ENOSYS, (pthread_mutex_t * mutex), mutex)

pid_t __wrap_gettid() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

int __wrap_stat(const char* path, struct stat* status) {
  return static_cast<int>(::syscall(SYS_newfstatat, AT_FDCWD, path, status, 0));
}

int __wrap_fstat(int fd, struct stat* status) { return static_cast<int>(::syscall(SYS_fstat, fd, status)); }

int __wrap_pthread_sigmask(int how, const sigset_t* signals, sigset_t* before) {
  return ::sigprocmask(how, signals, before) == 0 ? 0 : errno;
}

// The headers of glibc 2.38 rename strtoull.
unsigned long long plain_strtoull(const char*, char**, int) asm("strtoull");
unsigned long long __wrap___isoc23_strtoull(const char* text, char** end, int base) {
  return plain_strtoull(text, end, base);
}

// libgcc only takes this function's address, to learn whether there may be threads.
int __wrap___pthread_key_create() { return ENOSYS; }

// libgcc fills a constant table this way, so it does no harm if two threads both do.
int __wrap_pthread_once(pthread_once_t* once, void (*fill)()) {
  if (std::atomic_ref(*once).load(std::memory_order_acquire) != PTHREAD_ONCE_INIT) return 0;
  fill();
  std::atomic_ref(*once).store(PTHREAD_ONCE_INIT + 1, std::memory_order_release);
  return 0;
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE
// libgcc asks this function of glibc 2.35 for the unwinding tables of the module that holds an address.
int __wrap__dl_find_object(void* address, dl_find_object* found) {
  static constinit Next<int(void*, dl_find_object*)> next("_dl_find_object");
  static constinit std::atomic<bool> is_absent{};
  if (!is_absent.load(relaxed) && next.get() != nullptr) return next.known()(address, found);
  is_absent.store(true, relaxed);
  std::pair search(word(address), found);
  const auto visit = [](dl_phdr_info* module, std::size_t, void* state) {
    const auto [wanted, result] = *static_cast<decltype(search)*>(state);
    bool holds_it = false;
    *result = {};
    for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      const Word start = module->dlpi_addr + segment.p_vaddr;
      holds_it |= segment.p_type == PT_LOAD && wanted - start < segment.p_memsz;
      if (segment.p_type == PT_GNU_EH_FRAME) result->dlfo_eh_frame = as<void>(start);
    }
    return holds_it ? 1 : 0;
  };
  return ::dl_iterate_phdr(visit, &search) != 0 ? 0 : -1;
}
#endif
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace rdmasan::shim
