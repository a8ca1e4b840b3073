// How a process forks and exits. rdmasan learns the status of its own children only.
#include <dirent.h>
#include <unistd.h>

#include <cstdlib>

#include "cpu_shim.hpp"
#include "shim/datapath/queues.hpp"
#include "shim/interpose/originals.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/objects/handles.hpp"
#include "shim/runtime/channel.hpp"
#include "shim/runtime/stacks.hpp"
#include "shim/runtime/unwinder.hpp"

namespace rdmasan::shim {
namespace {

void emit_exit(int code, bool awaits_snapshot) {
  if (!is_introduced()) return;
  if (awaits_snapshot) emit_all_counts();
  const std::uint64_t position = send(ExitingRecord{.code = code & 0xff, .awaits_snapshot = awaits_snapshot});
  // The kernel's list of this process's objects goes with the process.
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
  // A process with its own copy of libibverbs never calls the shim. However short its life, what it has left
  // is then compared with netlink.
  if (!has_met_rdma() && has_rdma_descriptor()) this_process();
  emit_exit(code, true);
}

void before_fork() {
  lock_queues_for_fork();
  lock_regions_for_fork();
  lock_contexts_for_fork();
  lock_handles_for_fork();
  lock_stacks_for_fork();
}

void after_fork() {
  unlock_stacks_after_fork();
  unlock_handles_after_fork();
  unlock_contexts_after_fork();
  unlock_regions_after_fork();
  unlock_queues_after_fork();
}

[[gnu::constructor]] void start() {
  if (session() == nullptr) return;
  ::pthread_atfork(before_fork, after_fork, [] {
    after_fork();
    forget_process_after_fork();
  });
  // From a cold disk this takes long enough to make a first connect miss its deadline.
  if (next_symbol("ibv_open_device") != nullptr) load_unwinder();
  // Registered this early, it runs after the destructors of the program and of its libraries.
  ::on_exit(at_exit, nullptr);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define RDMASAN_EXIT(name)                                         \
  extern "C" [[gnu::used]] void* rdmasan_choose_##name(int code) { \
    emit_exit(code, false);                                        \
    return next_symbol(#name);                                     \
  }                                                                \
  RDMASAN_TRAMPOLINE(name, rdmasan_choose_##name)
// NOLINTEND(bugprone-macro-parentheses)

RDMASAN_EXIT(_exit);
RDMASAN_EXIT(_Exit);
RDMASAN_EXIT(quick_exit);

// The parent leaves through libc's own _exit, which no hook sees.
extern "C" [[gnu::visibility("default")]] int daemon(int keeps_folder, int keeps_streams) noexcept {
  emit_exit(0, false);
  const int result = reinterpret_cast<int (*)(int, int)>(next_symbol("daemon"))(keeps_folder, keeps_streams);
  if (is_introduced()) send(ExitingRecord{.code = -1});  // the fork failed
  return result;
}

}  // namespace rdmasan::shim
