#pragma once

#include <memory>

#include "base/signals.hpp"
#include "lab/kernels/cache.hpp"
#include "lab/vm/console.hpp"
#include "lab/vm/machine.hpp"

namespace rdmasan::lab {

struct Booted {
  std::unique_ptr<Machine> machine;  // its agent waits for a command
  int signal = 0;                    // or this came first, and there is no machine
};

// Uses KVM if that works, and emulation otherwise. Throws if the guest does not come up.
Booted boot(Hardware hardware, Console& console, SignalQueue& signals, const Cache& cache);

// False also once a boot has shown, since the host started, that its KVM does not work.
bool should_try_kvm(const Cache& cache);

}  // namespace rdmasan::lab
