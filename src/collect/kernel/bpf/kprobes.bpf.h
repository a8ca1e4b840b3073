// Support for kprobes. They serve where fentry cannot: on drivers, which must stay free to unload, and on
// functions with more than six arguments.
#pragma once

#include "calls.bpf.h"
#include "ring.bpf.h"

enum { PENDING_BITS = 12 };
struct pending pending_calls[1 << PENDING_BITS];

extern const int bpf_prog_active __ksym __weak;
struct kprobe {};
extern const struct kprobe* current_kprobe __ksym __weak;

static __always_inline int note_missed_kprobe(void) {
  if (counters.last_missed_kprobe_ns != ~0ULL) counters.last_missed_kprobe_ns = bpf_ktime_get_ns();
  return 0;
}

// The kernel calls this function when it skips a kprobe because the CPU is in another one.
LONE_KERNEL_FENTRY(kprobes_inc_nmissed_count) { return note_missed_kprobe(); }

// The kernel also skips a kprobe's program while the CPU is in certain other BPF code, and older kernels do
// not count that. So this notes each softirq that interrupts such code, since the softirq may post or poll.
TRACEPOINT(softirq_entry) {
  if (!*(const int*)bpf_this_cpu_ptr(&bpf_prog_active)) return 0;
  return read_word((__u64)bpf_this_cpu_ptr(&current_kprobe)) ? 0 : note_missed_kprobe();
}

// The stack pointer identifies a call on any task or interrupt stack.
static __always_inline struct pending* slot_for(__u64 stack_pointer) {
  return &pending_calls[SLOT_OF(stack_pointer, PENDING_BITS)];
}

static __always_inline int keep_for_return(struct pt_regs* ctx, __u64 first, __u64 second, __u64 third) {
  const __u64 after_return = CPU_SP_AFTER_RETURN(PT_REGS_SP(ctx));
  *slot_for(after_return) = (struct pending){after_return, {first, second, third}};
  return 0;
}

// Returns 0 if the entry kept nothing, or another call has taken its slot.
static __always_inline int take_if_kept(struct pt_regs* ctx, struct pending* kept) {
  struct pending* slot = slot_for(PT_REGS_SP(ctx));
  *kept = *slot;
  if (kept->stack_pointer != PT_REGS_SP(ctx)) return 0;
  slot->stack_pointer = 0;
  return 1;
}

// This is for an entry that always keeps something, so that it must have been missed if it has not.
static __always_inline int take_from_entry(struct pt_regs* ctx, struct pending* kept) {
  return take_if_kept(ctx, kept) ? 1 : note_missed_kprobe();
}
