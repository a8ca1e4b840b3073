// Hooks of fork and exit. The shim sends the exit code, because rdmasan can wait only for its own children.
#include <dirent.h>
#include <unistd.h>

#include <cstdlib>

#include "cpu_shim.hpp"
#include "shim/datapath/queues.hpp"
#include "shim/runtime/channel.hpp"
#include "shim/runtime/originals.hpp"
#include "shim/runtime/unwinder.hpp"

namespace rdmasan::shim {
namespace {

using ForkHandler = void (*)();
constinit Next<int(ForkHandler, ForkHandler, ForkHandler, void*)> next_register_atfork("__register_atfork");

void emit_exit(int code, bool awaits_snapshot) {
  if (!is_announced()) return;
  if (awaits_snapshot) emit_all_counts();
  const std::uint64_t position = send(ExitingRecord{.code = code & 0xff, .awaits_snapshot = awaits_snapshot});
  // The kernel forgets a process's objects when it exits, so wait until rdmasan has listed them.
  if (awaits_snapshot) wait_for_reader(session()->compared, position);
}

bool has_rdma_descriptor() {
  constexpr std::string_view devices = "/dev/infiniband/";
  DIR* descriptors = ::access(devices.data(), F_OK) == 0 ? ::opendir("/proc/self/fd") : nullptr;
  if (descriptors == nullptr) return false;
  std::array<char, devices.size()> start{};
  while (const dirent* entry = ::readdir(descriptors)) {
    if (::readlinkat(::dirfd(descriptors), entry->d_name, start.data(), start.size()) == std::ssize(start) &&
        std::string_view(start.data(), start.size()) == devices)
      break;
  }
  ::closedir(descriptors);
  return std::string_view(start.data(), start.size()) == devices;
}

void at_exit(int code, void* /*argument*/) {
  // A process with its own copy of libibverbs never calls the shim. Announcing it now makes rdmasan compare
  // its leftover objects with netlink, however short its life.
  if (!has_used_rdma() && has_rdma_descriptor()) this_process();
  emit_exit(code, true);
}

void before_fork() {
  for (SpinLock* lock : table_locks) lock->lock();
}

void after_fork() {
  for (SpinLock* lock : table_locks) lock->unlock();
}

// These handlers must be the first to be registered. Then they take the tables' locks last and drop them
// first, and no other library waits for its own lock, or calls a hook, while they are held.
void register_fork_handlers() {
  static std::atomic<bool> is_done;
  if (is_done.exchange(true, relaxed)) return;
  next_register_atfork.get()(
      before_fork, after_fork,
      [] {
        after_fork();
        forget_process_after_fork();
        forget_shortcuts_after_fork();
      },
      nullptr);
}

[[gnu::constructor]] void start() {
  if (session() == nullptr) return;
  register_fork_handlers();
  // Loading libunwind from a cold disk in the first verb could make a connect miss its deadline.
  if (next_symbol("ibv_open_device") != nullptr) load_unwinder();
  // A handler that is registered this early runs after the destructors of the program and its libraries.
  ::on_exit(at_exit, nullptr);
}

}  // namespace

// Most callers have a copy of pthread_atfork linked in, which calls this.
RDMASAN_BEFORE(__register_atfork, (), register_fork_handlers());
RDMASAN_BEFORE(_exit, (int code), emit_exit(code, false));
RDMASAN_BEFORE(_Exit, (int code), emit_exit(code, false));
RDMASAN_BEFORE(quick_exit, (int code), emit_exit(code, false));

// A weak reference, as tcmalloc has, gets libc's old version instead, which `next_symbol` does not find.
extern "C" [[gnu::visibility("default")]] int pthread_atfork(ForkHandler before, ForkHandler in_parent,
                                                             ForkHandler in_child) noexcept {
  register_fork_handlers();
  return next_register_atfork.get()(before, in_parent, in_child, nullptr);
}

// daemon's parent leaves through libc's own _exit, which no hook sees.
extern "C" [[gnu::visibility("default")]] int daemon(int keeps_folder, int keeps_streams) noexcept {
  emit_exit(0, false);
  const int result = reinterpret_cast<int (*)(int, int)>(next_symbol("daemon"))(keeps_folder, keeps_streams);
  if (is_announced()) send(ExitingRecord{.code = -1});  // the fork failed
  return result;
}

}  // namespace rdmasan::shim
