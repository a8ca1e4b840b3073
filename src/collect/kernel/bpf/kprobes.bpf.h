// For functions that fentry cannot take: those of drivers, which must stay free to unload, and those with
// more than six arguments.
#pragma once

#include <asm/ptrace.h>

#include "ring.bpf.h"
// bpf_tracing.h needs struct pt_regs.
#include <bpf/bpf_tracing.h>

enum { PENDING_SLOTS = 4096 };

struct pending pending_calls[PENDING_SLOTS];

// When a nested kprobe may last have been dropped, which the kernel does not count. It is UINT64_MAX where
// drops cannot be detected, so that all counts are inexact.
__u64 last_missed_kprobe_ns;

extern const int bpf_prog_active __ksym __weak;
struct kprobe {};
extern const struct kprobe* current_kprobe __ksym __weak;

SEC("raw_tp/softirq_entry")
int data_blind_spots(void* ctx __attribute__((unused))) {
  const __u64* running = bpf_this_cpu_ptr(&current_kprobe);
  __u64 kprobe = 0;
  bpf_probe_read_kernel(&kprobe, sizeof kprobe, running);
  if (kprobe || *(const int*)bpf_this_cpu_ptr(&bpf_prog_active)) last_missed_kprobe_ns = bpf_ktime_get_ns();
  return 0;
}

// The stack pointer identifies a call on any task or interrupt stack.
static __always_inline struct pending* slot_for(__u64 stack_pointer) {
  return &pending_calls[(stack_pointer * 0x9e3779b97f4a7c15) >> 52];
}

static __always_inline void keep_for_return(struct pt_regs* ctx, __u64 first, __u64 second, __u64 third) {
  const __u64 after_return = PT_REGS_SP(ctx) + sizeof(__u64);
  *slot_for(after_return) = (struct pending){after_return, {first, second, third}};
}

static __always_inline int take_from_entry(struct pt_regs* ctx, struct pending* kept) {
  struct pending* slot = slot_for(PT_REGS_SP(ctx));
  *kept = *slot;
  if (kept->stack_pointer != PT_REGS_SP(ctx)) {
    if (last_missed_kprobe_ns != ~0ULL) last_missed_kprobe_ns = bpf_ktime_get_ns();
    return 0;
  }
  slot->stack_pointer = 0;
  return 1;
}
