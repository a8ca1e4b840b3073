// Records the stack of a crash. The shim's handler replaces only the default action, the program is told that
// the default action is still set, and the process still dies of the same signal in the same place.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "shim/runtime/channel.hpp"
#include "shim/runtime/originals.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

using Handler = void (*)(int);

constexpr std::array crash_signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
// A crash may leave a lock held that unwinding needs, and that must not turn it into a hang.
constexpr int max_seconds_recording = 3;

constinit Next<int(int, const struct sigaction*, struct sigaction*)> next_sigaction("sigaction");
constinit std::atomic<pid_t> crashing_thread{};
siginfo_t first_crash;

void start_watchdog(int signal) {
  sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_SIGNAL};
  const itimerspec limit{.it_value = {.tv_sec = max_seconds_recording}};
  int timer = 0;
  if (::syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
    ::syscall(SYS_timer_settime, timer, 0, &limit, nullptr);
}

// The signal arrives as the handler returns, so a core dump shows the crash and not the shim.
void die_on_return(siginfo_t& info) {
  const struct sigaction by_default {};
  next_sigaction.get()(info.si_signo, &by_default, nullptr);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, info.si_signo);
  ::pthread_sigmask(SIG_BLOCK, &only, nullptr);
  if (::syscall(SYS_rt_tgsigqueueinfo, ::getpid(), ::gettid(), info.si_signo, &info) != 0)
    ::raise(info.si_signo);
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  // The first process of a PID namespace ignores a signal that is sent to it and that it does not handle.
  const bool is_init = ::getpid() == 1;
  // Record nothing for a child that only inherited the handler, or for the signal of --abort-on-error.
  if (!is_announced() || (is_init && info->si_code == SI_USER)) return die_on_return(*info);
  if (info->si_code == SI_TKILL && info->si_pid == reader_pid()) {
    if (is_init) ::syscall(SYS_exit_group, 128 + signal);
    return die_on_return(*info);
  }
  pid_t first = 0;
  if (crashing_thread.compare_exchange_strong(first, ::gettid())) {
    first_crash = *info;
    start_watchdog(signal);
    // The program's own handler may have raised this on a stack that is too small for unwinding.
    stack_t spare{};
    const bool has_room = ::sigaltstack(nullptr, &spare) != 0 || (spare.ss_flags & SS_ONSTACK) == 0;
    send(CrashedRecord{.signal = signal, .stack = has_room ? current_stack(Api::crash_) : 0});
  } else if (first != ::gettid() && info->si_code != SI_TIMER) {
    ::sleep(max_seconds_recording);
  }
  die_on_return(first_crash);
}

bool is_ours(Handler handler) {
  return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(on_crash);
}

void catch_if_default(int signal) {
  if (std::find(crash_signals.begin(), crash_signals.end(), signal) == crash_signals.end() || !is_announced())
    return;
  const KeepErrno keep;
  struct sigaction before {
  }, ours{};
  if (next_sigaction.get()(signal, nullptr, &before) != 0 || before.sa_handler != SIG_DFL) return;
  ours.sa_sigaction = on_crash;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER;
  // Another thread may have set a handler in between.
  if (next_sigaction.get()(signal, &ours, &before) == 0 && before.sa_handler != SIG_DFL)
    next_sigaction.get()(signal, &before, nullptr);
}

Handler set_handler(const char* function, int signal, Handler handler) {
  const Handler before = reinterpret_cast<Handler (*)(int, Handler)>(next_symbol(function))(signal, handler);
  if (handler == SIG_DFL) catch_if_default(signal);
  return is_ours(before) ? SIG_DFL : before;
}

}  // namespace

void after_announcement() {
  for (const int signal : crash_signals) catch_if_default(signal);
}

// These hooks hide our handler, because Open MPI and Rust install theirs only over the default action.
#pragma GCC visibility push(default)
extern "C" {

int sigaction(int signal, const struct sigaction* action, struct sigaction* before) noexcept {
  const int result = next_sigaction.get()(signal, action, before);
  if (result == 0 && before != nullptr && is_ours(before->sa_handler)) *before = {};
  if (result == 0 && action != nullptr) catch_if_default(signal);
  return result;
}

// libc exports `signal` under all of these names.
#define RDMASAN_SIGNAL(name) \
  Handler name(int number, Handler handler) noexcept { return set_handler(#name, number, handler); }
RDMASAN_SIGNAL(signal)
RDMASAN_SIGNAL(__sysv_signal)
RDMASAN_SIGNAL(sysv_signal)
RDMASAN_SIGNAL(bsd_signal)
RDMASAN_SIGNAL(ssignal)
RDMASAN_SIGNAL(sigset)
}
#pragma GCC visibility pop

}  // namespace rdmasan::shim
