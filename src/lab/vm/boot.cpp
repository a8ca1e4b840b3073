#include "lab/vm/boot.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <array>

#include "base/ascii.hpp"
#include "base/failure.hpp"
#include "lab/step.hpp"
#include "lab/vm/silence.hpp"

namespace rdmasan::lab {
namespace {

using namespace std::chrono_literals;

constexpr auto boot_limit = 300s;     // a KASAN kernel under emulation is slow
constexpr auto kvm_first_sign = 15s;  // nested KVM can accept a guest and then never run it
constexpr std::string_view init_greeting = "rdmasan lab: init";

struct Attempt {
  Booted booted;
  std::string problem;  // empty unless it failed
};

std::string host_boot() { return try_read_file("/proc/sys/kernel/random/boot_id").value_or("unknown"); }
fs::path kvm_verdict(const Cache& cache) { return cache.folder() / "kvm-failed"; }
bool reached_init(Console& console) { return console.text().find(init_greeting) != std::string::npos; }

bool is_locked_up(Console& console) {
  return !reached_init(console) && console.text().find("BUG: soft lockup") != std::string::npos;
}

// An emulated CPU can run stale code that another one has patched, and the kernel patches most while it
// boots.
bool hit_stale_breakpoint(Console& console) { return has(console.text(), "int3: "); }

Attempt attempt(const Hardware& hardware, Console& console, SignalQueue& signals, bool is_first) {
  auto machine = std::make_unique<Machine>(hardware);
  Silence waited;
  for (;;) {
    std::array<pollfd, 2> watched = {{{machine->channel().fd(), POLLIN}, {signals.fd(), POLLIN}}};
    ::poll(watched.data(), watched.size(), Silence::tick_ms);
    while (const std::optional<CaughtSignal> caught = signals.take()) {
      if (caught->number != SIGWINCH && caught->number != SIGPIPE) return {{.signal = caught->number}};
    }
    if (watched[0].revents != 0 && !machine->channel().receive()) {
      return {.problem = machine->own_failure().value_or("the guest stopped while it was booting")};
    }
    if (machine->channel().next()) return {{std::move(machine)}};
    if (is_first && is_locked_up(console))
      return {.problem = "the guest's kernel locked up while it was booting"};
    const auto limit = !reached_init(console) && hardware.kvm ? kvm_first_sign : boot_limit;
    if (waited.tick() > limit)
      return {.problem = fmt::format("the guest did not boot in {} s", limit.count())};
  }
}

}  // namespace

bool should_try_kvm(const Cache& cache) {
  return kvm_is_offered() && try_read_file(kvm_verdict(cache)) != host_boot();
}

Booted boot(Hardware hardware, Console& console, SignalQueue& signals, const Cache& cache) {
  hardware.kvm = !hardware.counts_instructions && should_try_kvm(cache);
  Attempt result = attempt(hardware, console, signals, true);
  // Under emulation on a busy host, a kernel now and then locks up or crashes while it boots.
  if (!result.problem.empty() && (is_locked_up(console) || hit_stale_breakpoint(console))) {
    say(result.problem + ", so it is started again");
    result = attempt(hardware, console, signals, false);
  }
  if (!result.problem.empty() && hardware.kvm && !reached_init(console)) {
    hardware.kvm = false;
    result = attempt(hardware, console, signals, false);
    // KVM takes the blame only if the same guest boots without it.
    if (result.booted.machine) replace_file(kvm_verdict(cache), host_boot());
  }
  if (result.problem.empty()) return std::move(result.booted);
  if (console.text().empty()) {
    throw Failure(result.problem, "check --memory, --cpus and --kernel, and that QEMU has 9p support");
  }
  throw Failure(fmt::format("{}; the console ends with:\n{}", result.problem, last_lines(console.text(), 25)),
                fmt::format("read the whole console log in {}", console.keep().string()));
}

}  // namespace rdmasan::lab
