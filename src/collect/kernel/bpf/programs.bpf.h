// How programs and maps are declared, and how a program reads the call that it probes.
#pragma once

#include <linux/bpf.h>
// bpf_helpers.h needs the types of linux/bpf.h.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "cpu_probes.bpf.h"
#include "map_values.h"

// A program is loaded only if probe_table.cpp has a row with its name and its hook.
#define FENTRY(name) SEC("fentry") int fentry_##name(void* ctx)
#define FEXIT(name) SEC("fexit") int fexit_##name(void* ctx __attribute__((unused)))
#define KPROBE(name) SEC("kprobe") int kprobe_##name(struct pt_regs* ctx)
#define KRETPROBE(name) SEC("kretprobe") int kretprobe_##name(struct pt_regs* ctx)
#define TRACEPOINT(name) \
  SEC("raw_tp") int raw_tp_##name(struct bpf_raw_tracepoint_args* ctx __attribute__((unused)))

#define MAP(name, map_type, key_type, value_type, capacity, flags) \
  struct {                                                         \
    __uint(type, BPF_MAP_TYPE_##map_type);                         \
    __uint(max_entries, capacity);                                 \
    __uint(map_flags, flags);                                      \
    __type(key, key_type);                                         \
    __type(value, value_type);                                     \
  } name SEC(".maps")

#define HASH_MULTIPLIER 0x9e3779b97f4a7c15  // 2^64 divided by the golden ratio

// False under --checks lifecycle. The loader sets it, and the verifier drops the code that it switches off.
const volatile __u8 all_checks;

struct counters counters;

// Arguments are read by position, so that an fentry or fexit program need not match the function's prototype.
static __always_inline __u64 argument(void* ctx, __u32 position) {
  __u64 value = 0;
  bpf_get_func_arg(ctx, position, &value);
  return value;
}

static __always_inline __u64 result(void* ctx) {
  __u64 value = 0;
  bpf_get_func_ret(ctx, &value);
  return value;
}

static __always_inline int is_error(__u64 pointer) { return pointer == 0 || pointer >= (__u64)-4095; }

// Returns 0 if the address cannot be read.
static __always_inline __u64 read_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, (void*)address);
  return word;
}

// The cast is a statement of its own, or libbpf would look in the kernel for our structs in `address` too.
#define FIELD(type, address, ...)                  \
  ({                                               \
    struct type* holder = (struct type*)(address); \
    BPF_CORE_READ(holder, __VA_ARGS__);            \
  })
#define POINTER(type, address, ...) ((__u64)FIELD(type, address, __VA_ARGS__))
