#pragma once

#include <array>
#include <cstdint>

#include "base/failure.hpp"

struct bpf_program;

// What every loader of BPF programs needs around libbpf.
namespace rdmasan::kernel {

inline constexpr const char* tracing_remedy =
    "watch needs Linux 5.17 or later (on Ubuntu 22.04, install linux-generic-hwe-22.04), or on arm64 "
    "Linux 6.4, with CONFIG_BPF_SYSCALL, CONFIG_BPF_JIT, CONFIG_BPF_EVENTS, "
    "CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS and CONFIG_DEBUG_INFO_BTF, outside a container and without "
    "confidentiality lockdown; --checks lifecycle asks less of it";

// From now on libbpf prints nothing, and `libbpf_failure` quotes its warnings.
void keep_libbpf_warnings();
Failure libbpf_failure(const std::string& action);

// Runs a program that is attached to nothing, and returns its result.
int run_query(const bpf_program* program, std::array<std::uint64_t, 2> arguments);
// Returns how often the kernel has skipped the program. For a kprobe, it counts that since Linux 6.7.
std::uint64_t skipped_runs(const bpf_program* program);
// The clock of the records' times.
std::uint64_t monotonic_ns();

}  // namespace rdmasan::kernel
