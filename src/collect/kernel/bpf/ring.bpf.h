// Writes records to the ring buffer, along with the stacks that they refer to.
#pragma once

#include "programs.bpf.h"
#include "records.h"

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);  // the loader sets the size
} ring SEC(".maps");

MAP(stacks_sent, LRU_HASH, __u64, __u8, 8192, 0);  // a stack that is evicted is simply sent again
MAP(cached_stacks, LRU_HASH, __u64, __u64, 8192, 0);
enum { RECENT_STACK_BITS = 12 };
struct recent_stack recent_stacks[1 << RECENT_STACK_BITS];  // these spare most look-ups in `cached_stacks`

// Counts module loads and unloads. It is part of each stack's key, since an address may then change meaning.
__u64 module_epoch;

static __always_inline void* begin_record(enum record_type type, __u64 size) {
  struct record* record = bpf_ringbuf_reserve(&ring, size, 0);
  if (!record) {
    __sync_fetch_and_add(&counters.dropped_records, 1);
    return 0;
  }
  *record = (struct record){.time = bpf_ktime_get_ns(), .thread = bpf_get_current_pid_tgid(), .type = type};
  return record;
}

// The collector polls the ring, which spares the traced code an interrupt for each record.
static __always_inline void send_record(void* record) { bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP); }
static __always_inline void send_record_now(void* record) { bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP); }

struct unwound {
  __u64 addresses[MAX_FRAMES];
  __u64 key;
  struct stack_record* record;
};

// The two loops over frames use bpf_loop. The verifier would follow each turn of a plain loop in each
// program, which takes seconds under emulation.
static long hash_frame(__u64 index, struct unwound* stack) {
  if (index >= MAX_FRAMES) return 1;
  stack->key = (stack->key ^ stack->addresses[index]) * HASH_MULTIPLIER;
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

// Returns the size of the addresses in bytes.
static __always_inline long unwind(void* ctx, struct unwound* stack) {
  const long size = bpf_get_stack(ctx, stack->addresses, sizeof stack->addresses, 0);
#ifdef CPU_KPROBE_INSTRUCTION
  if (size > 0 && (__u32)read_word(stack->addresses[0]) == CPU_KPROBE_INSTRUCTION) {
    const long word = sizeof stack->addresses[0];
    const long rest = bpf_get_stack(ctx, stack->addresses + 1, sizeof stack->addresses - word, 0);
    stack->addresses[0] += sizeof(__u32);  // or it would be named after the function before
    stack->addresses[1] = read_word(CPU_LINK_REGISTER_AT(stack_pointer_of(ctx)));
    return rest > 0 ? rest + word : rest;
  }
#endif
  return size;
}

// Returns the key of the current stack, and sends the stack if it is new. The frames are named here, in the
// kernel, because their modules may be gone by the time that the collector reads them.
static __noinline __u64 current_stack(void* ctx) {
  struct unwound stack;
  const long size = unwind(ctx, &stack);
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
  // If the stack were marked before it is sent, another CPU could use a key that the collector lacks.
  const __u8 sent = 1;
  bpf_map_update_elem(&stacks_sent, &stack.key, &sent, BPF_ANY);
  return stack.key;
}

// On the I/O path, unwinding each call would cost too much. This returns the first stack that was seen from
// the same call site at the same stack depth. Two different call paths rarely agree in both.
static __always_inline __u64 cached_stack(void* ctx, __u64 call_site, __u64 stack_pointer) {
  const __u64 depth = stack_pointer % CPU_KERNEL_STACK_BYTES;
  const __u64 key = (call_site * HASH_MULTIPLIER + module_epoch) * HASH_MULTIPLIER + depth;
  struct recent_stack* recent = &recent_stacks[SLOT_OF(key, RECENT_STACK_BITS)];
  __u64 stack = *(volatile __u64*)&recent->stack;
  if ((recent->seal ^ stack) == key) return stack;
  const __u64* known = bpf_map_lookup_elem(&cached_stacks, &key);
  stack = known ? *known : current_stack(ctx);
  if (!stack) return 0;
  if (!known) bpf_map_update_elem(&cached_stacks, &key, &stack, BPF_ANY);
  *recent = (struct recent_stack){stack, stack ^ key};
  return stack;
}
