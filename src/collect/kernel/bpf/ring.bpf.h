// Writing records, and the stacks that they refer to.
#pragma once

#include <linux/bpf.h>
// bpf_helpers.h needs the types of linux/bpf.h.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "records.h"

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);  // the loader sets the size
} ring SEC(".maps");

// Forgetting an entry only means sending it again.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, __u64);
  __type(value, __u8);
} stacks_sent SEC(".maps");

// The loader sets these, and the verifier drops the code that they switch off.
const volatile __u8 checks_data;
const volatile __u8 checks_memory;

__u64 dropped_records;
__u64 full_maps;
__u64 untracked_blocks;
// Counts loads and unloads, after which an address may mean another function.
__u64 module_epoch;

// A program's name decides what the loader does where a kernel lacks its function: "optional" ones are
// reported as unchecked, as are "unloads" if it has modules, "alternative" ones have a stand-in, and the rest
// are needed. "births" are attached last, so that no birth is seen whose death could be missed. "data" and
// "memory" ones are left out by
// --checks lifecycle.
#define ON_ENTRY(prefix, function) SEC("fentry/" #function) int prefix##_in_##function(void* ctx)
#define ON_RETURN(prefix, function) \
  SEC("fexit/" #function) int prefix##_out_##function(void* ctx __attribute__((unused)))

// Arguments as plain numbers, so that no probe depends on how many its function has.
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

static __always_inline void* begin_record(enum record_type type, __u64 size) {
  struct record* record = bpf_ringbuf_reserve(&ring, size, 0);
  if (!record) {
    __sync_fetch_and_add(&dropped_records, 1);
    return 0;
  }
  *record = (struct record){.time = bpf_ktime_get_ns(), .thread = bpf_get_current_pid_tgid(), .type = type};
  return record;
}

// The reader polls, which spares the traced code an interrupt for each record.
static __always_inline void send_record(void* record) { bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP); }

struct unwound {
  __u64 addresses[MAX_FRAMES];
  __u64 key;
  struct stack_record* record;
};

// These loops are callbacks because the verifier would otherwise follow each turn in each program, which
// takes seconds under emulation.
static long hash_frame(__u64 index, struct unwound* stack) {
  if (index >= MAX_FRAMES) return 1;
  stack->key = (stack->key ^ stack->addresses[index]) * 0x9e3779b97f4a7c15;
  stack->key ^= stack->key >> 29;
  return 0;
}

static long name_frame(__u64 index, struct unwound* stack) {
  if (index >= MAX_FRAMES) return 1;
  static const char format[] = "%pB";
  __u64 address = stack->addresses[index];
  bpf_snprintf(stack->record->frames[index], FRAME_TEXT_SIZE, format, &address, sizeof address);
  return 0;
}

// The kernel itself names the frames, while their modules are certain to be there. Each stack is sent once.
static __noinline __u64 current_stack(void* ctx) {
  struct unwound stack;
  const long size = bpf_get_stack(ctx, stack.addresses, sizeof stack.addresses, 0);
  if (size <= 0) return 0;
  const __u32 depth = (__u64)size / sizeof stack.addresses[0];
  stack.key = module_epoch;
  bpf_loop(depth, hash_frame, &stack, 0);
  if (bpf_map_lookup_elem(&stacks_sent, &stack.key)) return stack.key;

  struct stack_record* record = begin_record(RECORD_STACK, sizeof *record);
  if (!record) return 0;
  record->head.stack = stack.key;
  record->head.value = depth;
  stack.record = record;
  bpf_loop(depth, name_frame, &stack, 0);
  send_record(record);
  // Only now, or another CPU could use the key before the reader has the stack.
  const __u8 sent = 1;
  bpf_map_update_elem(&stacks_sent, &stack.key, &sent, BPF_ANY);
  return stack.key;
}

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, __u64);
  __type(value, __u64);
} usual_stacks SEC(".maps");

// The context lies on the traced code's stack. Reading it back makes it a number to the verifier.
static __always_inline __u64 place_on_stack(void* ctx) {
  __u64 place = 0;
  bpf_probe_read_kernel(&place, sizeof place, &ctx);
  return place;
}

// For the I/O path, where unwinding each time would cost too much: the first stack that was seen from this
// call site at this depth. Two paths rarely agree in both.
static __always_inline __u64 usual_stack(void* ctx, __u64 call_site, __u64 place) {
  const __u64 key = (call_site * 0x9e3779b97f4a7c15 + module_epoch) * 0x9e3779b97f4a7c15 + (place & 0x3fff);
  const __u64* known = bpf_map_lookup_elem(&usual_stacks, &key);
  if (known) return *known;
  const __u64 stack = current_stack(ctx);
  if (stack) bpf_map_update_elem(&usual_stacks, &key, &stack, BPF_ANY);
  return stack;
}
