// How programs and maps are declared, and how they read the kernel's memory. calls.bpf.h declares the fentry
// and fexit programs.
#pragma once

#include <linux/bpf.h>
// bpf_helpers.h needs the types of linux/bpf.h.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "cpu_probes.bpf.h"
#include "kernel_types.h"
#include "map_values.h"

// A program is loaded only if probe_table.cpp has a row with its name and its hook.
#define KPROBE(name) SEC("kprobe") int kprobe_##name(struct pt_regs* ctx)
#define KRETPROBE(name) SEC("kretprobe") int kretprobe_##name(struct pt_regs* ctx)
#define TRACEPOINT(name) \
  SEC("raw_tp") int raw_tp_##name(struct bpf_raw_tracepoint_args* ctx __attribute__((unused)))

// The collector runs such a program to read a map. The system calls that read maps would make the kernel skip
// kprobes.
#define MAP_READER(map)                                                         \
  SEC("iter/bpf_map_elem") int read_##map(struct bpf_iter__bpf_map_elem* ctx) { \
    void *key = ctx->key, *value = ctx->value;                                  \
    if (key && value && !bpf_seq_write(ctx->meta->seq, key, sizeof *(map).key)) \
      bpf_seq_write(ctx->meta->seq, value, sizeof *(map).value);                \
    return 0;                                                                   \
  }

// The collector runs such a program itself, with arguments of its own, and gets its result.
#define QUERY(name) SEC("raw_tp") int query_##name(struct bpf_raw_tracepoint_args* ctx)

#define MAP(name, map_type, key_type, value_type, capacity, flags) \
  struct {                                                         \
    __uint(type, BPF_MAP_TYPE_##map_type);                         \
    __uint(max_entries, capacity);                                 \
    __uint(map_flags, flags);                                      \
    __type(key, key_type);                                         \
    __type(value, value_type);                                     \
  } name SEC(".maps")

// False under --checks lifecycle. The loader sets it, and the verifier drops the code that it switches off.
const volatile __u8 all_checks;

struct counters counters;

// A program's context lies on the traced code's stack, so its address stands in for the stack pointer. The
// verifier allows little arithmetic on a pointer, but it takes a negated one for a plain number.
static __always_inline __u64 stack_pointer_of(void* ctx) {
  __u64 address = (__u64)ctx;
  __asm__("%0 = -%0; %0 = -%0" : "+r"(address));
  return address;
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
// Each FIELD is a call of the kernel. So where several are needed for each I/O, this declares `name` as a
// copy of the struct's first bytes, up to the end of the field `last`.
#define HEAD(type, name, address, last)                                                                     \
  __u64 name##_words[8];                                                                                    \
  struct type*(name) = (struct type*)name##_words;                                                          \
  bpf_probe_read_kernel(name,                                                                               \
                        (bpf_core_field_offset((name)->last) + bpf_core_field_size((name)->last) + 7) & ~7, \
                        (void*)(address))
#define POINTER(type, address, ...) ((__u64)FIELD(type, address, __VA_ARGS__))
