// How programs and maps are declared, and how a program reads the call that it probes.
#pragma once

#include <linux/bpf.h>
// bpf_helpers.h needs the types of linux/bpf.h.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "cpu_probes.bpf.h"
#include "kernel_types.h"
#include "map_values.h"

// A program is loaded only if probe_table.cpp has a row with its name and its hook.
#define FENTRY(name) WITH_SPARE("fentry", fentry_##name)
#define FEXIT(name) WITH_SPARE("fexit", fexit_##name)
// These are for a program that is too hot for a spare, or whose skip only hides something.
#define LONE_FENTRY(name) SEC("fentry") int fentry_##name(void* ctx __attribute__((unused)))
#define LONE_FEXIT(name) SEC("fexit") int fexit_##name(void* ctx __attribute__((unused)))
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

// The kernel skips an fentry or fexit program that is already running on the CPU, and on a preemptible kernel
// that includes one whose task was preempted. So there each program gets a spare, which runs just after it
// and does its work if it was skipped. A spare at work can be preempted too, so a busy function has a middle
// spare as well. Whichever does the work leaves a mark under the address of the call's context, and the last
// spare removes it.
const volatile __u8 has_spares;
MAP(handled_calls, LRU_HASH, __u64, __u64, 4096, 0);

// A program's context lies on the traced code's stack, so its address stands in for the stack pointer. The
// verifier allows arithmetic on that address only after it has been read back from memory.
static __always_inline __u64 stack_pointer_of(void* ctx) {
  __u64 address = 0;
  bpf_probe_read_kernel(&address, sizeof address, &ctx);
  return address;
}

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

// A mark stays if the last spare is skipped, and must not pass for that of the task's next call.
static __always_inline __u64 mark_of_call(void* ctx, __u32 program) {
  return (argument(ctx, 0) ^ result(ctx)) * HASH_MULTIPLIER + program;
}

// Returns whether it could.
static __noinline int mark_handled(void* ctx, __u32 program) {
  const __u64 call = stack_pointer_of(ctx), mark = mark_of_call(ctx, program);
  return bpf_map_update_elem(&handled_calls, &call, &mark, BPF_ANY) == 0;
}

static __noinline int needs_spare(void* ctx, __u32 program, int is_last) {
  const __u64 call = stack_pointer_of(ctx), wanted = mark_of_call(ctx, program);
  const __u64* mark = bpf_map_lookup_elem(&handled_calls, &call);
  if (mark && *mark == wanted) {
    if (is_last) bpf_map_delete_elem(&handled_calls, &call);
    return 0;
  }
  if (!is_last && !mark_handled(ctx, program)) return 0;
  __sync_fetch_and_add(&counters.rescued_calls, 1);
  return 1;
}

#define SPARE(hook, name, program, number, is_last) \
  SEC(hook) int name(void* ctx) { return needs_spare(ctx, number, is_last) ? handle_##program(ctx) : 0; }
#define WITH_SPARE(hook, program) NUMBERED(hook, program, __COUNTER__)
#define NUMBERED(hook, program, number)                     \
  static __always_inline int handle_##program(void* ctx);   \
  SEC(hook) int program(void* ctx) {                        \
    if (has_spares && !mark_handled(ctx, number)) return 0; \
    return handle_##program(ctx);                           \
  }                                                         \
  SPARE(hook, middle_##program, program, number, 0)         \
  SPARE(hook, spare_##program, program, number, 1)          \
  static __always_inline int handle_##program(void* ctx __attribute__((unused)))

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
