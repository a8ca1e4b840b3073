// Follows one process through the kernel's uverbs path. These are kprobes, which keep no module from
// unloading.
#include <asm/ptrace.h>
#include <linux/bpf.h>
// bpf_helpers.h needs the types of linux/bpf.h, and bpf_tracing.h the CPU.
#include <bpf/bpf_helpers.h>

#include "attach_records.h"
// clang-format off
#include <bpf/bpf_tracing.h>
// clang-format on

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);  // the loader sets the size
} ring SEC(".maps");

// The threads whose present command has given up a new object. Other commands fail by the thousand, as when a
// library reads a whole GID table.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, __u32);
  __type(value, __u32);
} aborting SEC(".maps");

const volatile struct attach_layouts layouts;
__u64 dropped_records, skipped_stacks;

static __always_inline __u64 word_at(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, (void*)address);
  return word;
}

static __always_inline int is_wanted(void) {
  return word_at(bpf_get_current_task() + layouts.task_signal) == layouts.wanted_signal;
}

// What the kernel cleans up after an exit was not released by the program.
static __always_inline int is_wanted_and_running(void) {
  const __u64 exiting = 4;  // PF_EXITING
  return is_wanted() && !(word_at(bpf_get_current_task() + layouts.task_flags) & exiting);
}

struct subject {
  __u64 object, context, device;
  __s64 value;
  __u16 kind;
};

static __always_inline void fill(struct verb_record* record, enum verb_step step,
                                 const struct subject* subject) {
  record->time = bpf_ktime_get_ns();
  record->thread = bpf_get_current_pid_tgid();
  record->step = step;
  record->object = subject->object;
  record->context = subject->context;
  record->device = subject->context ? word_at(subject->context + layouts.context_device) : subject->device;
  record->value = subject->value;
  record->kind = subject->kind;
  if (step == STEP_COMMITTED) bpf_probe_read_kernel(record->contents, OBJECT_BYTES, (void*)subject->object);
}

static __noinline int send(enum verb_step step, const struct subject* subject) {
  struct verb_record* record = bpf_ringbuf_reserve(&ring, sizeof *record, 0);
  if (!record) {
    __sync_fetch_and_add(&dropped_records, 1);
    return 0;
  }
  fill(record, step, subject);
  bpf_ringbuf_submit(record, 0);
  return 0;
}

static __always_inline void copy_user_registers(struct verb_record_with_stack* record) {
  const void* saved = (void*)bpf_task_pt_regs(bpf_get_current_task_btf());
#ifdef CPU_DWARF_REGISTERS
  struct pt_regs user;
  bpf_probe_read_kernel(&user, sizeof user, saved);
  const __u64 registers[] = {CPU_DWARF_REGISTERS(user)};
  __builtin_memcpy(record->registers, registers, sizeof registers);
#else
  bpf_probe_read_kernel(record->registers, sizeof record->registers, saved);
#endif
}

// The collector unwinds a copy of the stack, so the program needs no frame pointers. Stacks may take only
// three quarters of the ring, so that a burst costs stacks and not objects.
static __noinline int send_with_stack(enum verb_step step, const struct subject* subject) {
  const int has_room =
      bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4 * 3;
  struct verb_record_with_stack* record = has_room ? bpf_ringbuf_reserve(&ring, sizeof *record, 0) : 0;
  if (!record) {
    if (step == STEP_COMMITTED) __sync_fetch_and_add(&skipped_stacks, 1);
    return send(step, subject);
  }
  fill(&record->head, step, subject);
  copy_user_registers(record);
  const __u64 first = record->registers[CPU_DWARF_STACK_POINTER] / CPU_PAGE_BYTES * CPU_PAGE_BYTES;
  __u64 page = 0;
  for (; page < USER_STACK_PAGES; page++) {
    if (bpf_probe_read_user(record->stack[page], CPU_PAGE_BYTES, (void*)(first + page * CPU_PAGE_BYTES)))
      break;
  }
  record->pages = page;
  bpf_ringbuf_submit(record, 0);
  return 0;
}

static __always_inline struct subject subject_of(__u64 uobject, __s64 value) {
  return (struct subject){.object = word_at(uobject + layouts.uobject_object) ?: uobject,
                          .context = word_at(uobject + layouts.uobject_context),
                          .value = value,
                          .kind = word_at(word_at(uobject + layouts.uobject_type) + layouts.type_id)};
}

#define PROGRAM(hook, name) SEC(hook) int name(struct pt_regs* ctx __attribute__((unused)))

PROGRAM("kprobe", opened) {
  if (!is_wanted()) return 0;
  const __u64 context = word_at(PT_REGS_PARM1(ctx) + layouts.bundle_context);
  return send_with_stack(STEP_CONTEXT_OPENED, &(struct subject){.context = context});
}

PROGRAM("kprobe", closed) {
  if (!is_wanted_and_running() || (int)PT_REGS_PARM2(ctx) != REMOVE_CLOSE) return 0;
  const __u64 context = word_at(PT_REGS_PARM1(ctx) + layouts.file_context);
  return send_with_stack(STEP_CONTEXT_CLOSED, &(struct subject){.context = context});
}

PROGRAM("kprobe", committed) {
  if (!is_wanted()) return 0;
  const struct subject subject = subject_of(PT_REGS_PARM1(ctx), 0);
  return send_with_stack(STEP_COMMITTED, &subject);
}

PROGRAM("kprobe", destroying) {
  const int reason = (int)PT_REGS_PARM2(ctx);
  if (reason != REMOVE_DRIVER_REMOVE && !is_wanted_and_running()) return 0;
  const __u32 thread = bpf_get_current_pid_tgid();
  if (reason == REMOVE_ABORT) bpf_map_update_elem(&aborting, &thread, &thread, BPF_ANY);
  const struct subject subject = subject_of(PT_REGS_PARM1(ctx), reason);
  return reason <= REMOVE_CLOSE ? send_with_stack(STEP_DESTROYING, &subject)
                                : send(STEP_DESTROYING, &subject);
}

PROGRAM("kretprobe", destroyed) {
  return is_wanted_and_running() ? send(STEP_DESTROYED, &(struct subject){.value = (int)PT_REGS_RC(ctx)}) : 0;
}

PROGRAM("kprobe", pinning) {
  return is_wanted() ? send(STEP_PINNING, &(struct subject){.value = (__s64)PT_REGS_PARM3(ctx)}) : 0;
}

PROGRAM("kretprobe", answered) {
  const int result = (int)PT_REGS_RC(ctx);
  const __u32 thread = bpf_get_current_pid_tgid();
  if (result >= 0 || bpf_map_delete_elem(&aborting, &thread) != 0) return 0;
  return send_with_stack(STEP_REFUSED, &(struct subject){.value = result});
}

static __always_inline int send_cm_id(enum verb_step step, __u64 id) {
  return send_with_stack(step, &(struct subject){.object = id, .device = word_at(id + layouts.cm_id_device)});
}

PROGRAM("kretprobe", cm_id_created) {
  const __u64 id = PT_REGS_RC(ctx), errors = -4095;
  return id < errors && is_wanted() ? send_cm_id(STEP_CM_ID_CREATED, id) : 0;
}

PROGRAM("kprobe", cm_id_answered) {
  return is_wanted() ? send_cm_id(STEP_CM_ID_ANSWERED, PT_REGS_PARM1(ctx)) : 0;
}

// When a device is removed, a worker destroys the process's cm_ids.
PROGRAM("kprobe", cm_id_destroyed) {
  if (!is_wanted()) return send(STEP_CM_ID_DESTROYED, &(struct subject){.object = PT_REGS_PARM1(ctx)});
  return is_wanted_and_running() ? send_cm_id(STEP_CM_ID_DESTROYED, PT_REGS_PARM1(ctx)) : 0;
}

PROGRAM("raw_tp", exiting) {
  if (!is_wanted()) return 0;
  return send(STEP_EXITING,
              &(struct subject){.value = (int)word_at(layouts.wanted_signal + layouts.signal_exit_code)});
}

PROGRAM("raw_tp", execed) { return is_wanted() ? send(STEP_EXECED, &(struct subject){}) : 0; }

char LICENSE[] SEC("license") = "Dual BSD/GPL";
