// How a process ends. rdmasan learns the status of its own child only, and an exec leaves no status at all.
#include <unistd.h>

#include <cstdlib>

#include "preload/channel.hpp"
#include "preload/contexts.hpp"
#include "preload/handles.hpp"
#include "preload/originals.hpp"
#include "preload/queues.hpp"
#include "preload/stacks.hpp"
#include "preload/trampoline.hpp"

namespace rdmasan::preload {
namespace {

void tell_exit(int code, bool awaits_census) {
  if (!is_introduced()) return;
  if (awaits_census) tell_all_counts();
  const std::uint64_t position = send(ExitingRecord{.code = code & 0xff, .awaits_census = awaits_census});
  // The kernel's list of this process's objects goes with the process.
  if (awaits_census) wait_for_reader(session()->censused, position);
}

void tell_exec() {
  if (is_introduced()) send(ExecingRecord{});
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
  // Registered this early, it runs after the destructors of the program and of its libraries.
  ::on_exit([](int code, void*) { tell_exit(code, true); }, nullptr);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define RDMASAN_ANNOUNCED(name, announcement)                                                      \
  extern "C" __attribute__((used)) void* rdmasan_choose_##name(int code __attribute__((unused))) { \
    (announcement);                                                                                \
    return next_symbol(#name);                                                                     \
  }                                                                                                \
  RDMASAN_TRAMPOLINE(name, rdmasan_choose_##name)
// NOLINTEND(bugprone-macro-parentheses)
#define RDMASAN_EXIT(name) RDMASAN_ANNOUNCED(name, tell_exit(code, false))
#define RDMASAN_EXEC(name) RDMASAN_ANNOUNCED(name, tell_exec())

RDMASAN_EXIT(_exit);
RDMASAN_EXIT(_Exit);
RDMASAN_EXIT(quick_exit);
RDMASAN_EXEC(execl);
RDMASAN_EXEC(execle);
RDMASAN_EXEC(execlp);
RDMASAN_EXEC(execv);
RDMASAN_EXEC(execve);
RDMASAN_EXEC(execvp);
RDMASAN_EXEC(execvpe);
RDMASAN_EXEC(fexecve);

}  // namespace rdmasan::preload
