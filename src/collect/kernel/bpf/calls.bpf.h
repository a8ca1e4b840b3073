// How fentry and fexit programs are declared, and how they read the call that they probe.
#pragma once

#include <asm/ptrace.h>

#include "programs.bpf.h"
// bpf_tracing.h needs struct pt_regs, and the CPU that cpu_probes.bpf.h names.
#include <bpf/bpf_tracing.h>

// These probe the RDMA core, and read the call with `argument`, `result` and `return_address`. A LONE program
// is too hot for a spare, or its skip only hides something.
#define FENTRY(name) WITH_SPARE("fentry", fentry_##name, by_kprobes)
#define FEXIT(name) WITH_SPARE("fexit", fexit_##name, by_kprobes)
#define LONE_FEXIT(name) LONE("fexit", fexit_##name, by_kprobes)
// These probe the kernel proper, and read the call with `traced_argument` and its like.
#define KERNEL_FENTRY(name) WITH_SPARE("fentry", fentry_##name, 0)
#define KERNEL_FEXIT(name) WITH_SPARE("fexit", fexit_##name, 0)
#define LONE_KERNEL_FENTRY(name) LONE("fentry", fentry_##name, 0)
#define LONE_KERNEL_FEXIT(name) LONE("fexit", fexit_##name, 0)

// Arguments are read by position, so that an fentry or fexit program need not match the function's prototype.
static __always_inline __u64 traced_argument(void* ctx, __u32 position) {
  __u64 value = 0;
  bpf_get_func_arg(ctx, position, &value);
  return value;
}

static __always_inline __u64 traced_result(void* ctx) {
  __u64 value = 0;
  bpf_get_func_ret(ctx, &value);
  return value;
}

// Returns where the function of an fexit program will return to. That is much cheaper than an unwind.
static __always_inline __u64 traced_return_address(void* ctx) {
  enum { MAX_PROLOGUE = 16 };
  __u64 words[2];
  bpf_probe_read_kernel(words, sizeof words,
                        (void*)CPU_RETURN_ADDRESSES_AT(stack_pointer_of(ctx), bpf_get_func_arg_cnt(ctx)));
  return words[0] - bpf_get_func_ip(ctx) <= MAX_PROLOGUE ? words[1] : words[0];
}

// fentry needs the BTF of its function. If the RDMA core has none, the loader sets this and loads the same
// programs as kprobes and kretprobes. The verifier then drops the code for the other kind of program.
const volatile __u8 by_kprobes;

// A kretprobe cannot see its function's arguments, so a kprobe keeps them. The stack pointer alone would not
// tell a function from the one that it jumps to at its end.
struct kept_call {
  __u64 stack_pointer;
  __u64 function;
};
struct arguments {
  __u64 values[6];
};
MAP(kept_arguments, LRU_HASH, struct kept_call, struct arguments, 1 << 15, 0);

static __always_inline int has_flag(void* ctx, enum kprobe_flag flag) {
  return (bpf_get_attach_cookie(ctx) & flag) != 0;
}

static __always_inline struct kept_call kept_call_of(void* ctx, __u64 stack_pointer) {
  return (struct kept_call){stack_pointer, bpf_get_attach_cookie(ctx) >> KPROBE_FLAG_BITS};
}

static __always_inline struct arguments in_registers(struct pt_regs* ctx) {
  return (struct arguments){{PT_REGS_PARM1(ctx), PT_REGS_PARM2(ctx), PT_REGS_PARM3(ctx), PT_REGS_PARM4(ctx),
                             PT_REGS_PARM5(ctx), CPU_SIXTH_ARGUMENT(ctx)}};
}

static __noinline int finish_kprobe(struct pt_regs* ctx) {
  const struct kept_call call = kept_call_of(ctx, PT_REGS_SP(ctx));
  if (has_flag(ctx, KPROBE_AT_RETURN)) bpf_map_delete_elem(&kept_arguments, &call);
  if (has_flag(ctx, KPROBE_IS_COUNTED)) __sync_fetch_and_add(&counters.kprobe_runs, 1);
  return 0;
}

// If the arguments cannot be kept, the run is not counted, and so the collector sees a loss.
KPROBE(keep_arguments) {
  const struct kept_call call = kept_call_of(ctx, CPU_SP_AFTER_RETURN(PT_REGS_SP(ctx)));
  const struct arguments given = in_registers(ctx);
  return bpf_map_update_elem(&kept_arguments, &call, &given, BPF_ANY) ? 0 : finish_kprobe(ctx);
}

static __noinline __u64 kept_argument(struct pt_regs* ctx, __u64 position) {
  const struct kept_call call = kept_call_of(ctx, PT_REGS_SP(ctx));
  const struct arguments* kept = bpf_map_lookup_elem(&kept_arguments, &call);
  return kept && position < sizeof kept->values / sizeof kept->values[0] ? kept->values[position] : 0;
}

static __always_inline __u64 argument(void* ctx, __u32 position) {
  if (!by_kprobes) return traced_argument(ctx, position);
  return has_flag(ctx, KPROBE_AT_RETURN) ? kept_argument(ctx, position) : in_registers(ctx).values[position];
}

static __always_inline __u64 result(void* ctx) {
  return by_kprobes ? PT_REGS_RC((struct pt_regs*)ctx) : traced_result(ctx);
}

static __always_inline __u64 return_address(void* ctx) {
  return by_kprobes ? PT_REGS_IP((struct pt_regs*)ctx) : traced_return_address(ctx);
}

// The kernel skips an fentry or fexit program that is already running on the CPU, and on a preemptible kernel
// that includes one whose task was preempted. So there each program gets a spare, which runs just after it
// and does its work if it was skipped. A spare at work can be preempted too, so a busy function has a middle
// spare as well. Whichever does the work leaves a mark under the address of the call's context, and the last
// spare removes it. A kprobe cannot be preempted, and gets no spare.
const volatile __u8 has_spares;
MAP(handled_calls, LRU_HASH, __u64, __u64, 4096, 0);

// A mark stays if the last spare is skipped, and must not pass for that of the task's next call.
static __always_inline __u64 mark_of_call(void* ctx, __u32 program) {
  return (traced_argument(ctx, 0) ^ traced_result(ctx)) * HASH_MULTIPLIER + program;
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

#define HANDLER(program) static __always_inline int handle_##program(void* ctx __attribute__((unused)))
#define FIRST_PROGRAM(hook, program, is_kprobe, is_left_to_spare) \
  HANDLER(program);                                               \
  SEC(hook) int program(void* ctx) {                              \
    if (!(is_kprobe) && (is_left_to_spare)) return 0;             \
    handle_##program(ctx);                                        \
    return (is_kprobe) ? finish_kprobe(ctx) : 0;                  \
  }
#define LONE(hook, program, is_kprobe) FIRST_PROGRAM(hook, program, is_kprobe, 0) HANDLER(program)
#define SPARE(hook, name, program, number, is_last) \
  SEC(hook) int name(void* ctx) { return needs_spare(ctx, number, is_last) ? handle_##program(ctx) : 0; }
#define WITH_SPARE(hook, program, is_kprobe) NUMBERED(hook, program, is_kprobe, __COUNTER__)
#define NUMBERED(hook, program, is_kprobe, number)                                  \
  FIRST_PROGRAM(hook, program, is_kprobe, has_spares && !mark_handled(ctx, number)) \
  SPARE(hook, middle_##program, program, number, 0)                                 \
  SPARE(hook, spare_##program, program, number, 1)                                  \
  HANDLER(program)
