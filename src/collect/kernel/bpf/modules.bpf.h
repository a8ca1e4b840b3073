// Follows the loads and unloads of modules, and knows which module an address in code belongs to.
#pragma once

#include "calls.bpf.h"
#include "ring.bpf.h"

enum { MODULE_NUMBERS = 1 << 16, MAX_IMPORTED_MODULES = 256 };

__u16 module_of_page[CPU_CODE_PAGES];
__u8 is_driver[MODULE_NUMBERS];
__u32 rdma_module_loads;
__u32 module_listing_wanted;

static __always_inline __u16 module_at(__u64 code) {
  return module_of_page[code / CPU_PAGE_BYTES % CPU_CODE_PAGES];
}

static __always_inline struct extent extent_of(__u64 module, enum mod_mem_type type) {
  struct module* loaded = (struct module*)module;
  if (bpf_core_field_exists(loaded->mem)) {
    const __u64 memory =
        module + bpf_core_field_offset(loaded->mem) + (__u64)type * bpf_core_type_size(struct module_memory);
    return (struct extent){POINTER(module_memory, memory, base), FIELD(module_memory, memory, size)};
  }
  if (!bpf_core_field_exists(loaded->core_layout)) return (struct extent){};
  if (type == MOD_INIT_TEXT)
    return (struct extent){POINTER(module, module, init_layout.base),
                           FIELD(module, module, init_layout.text_size)};
  const __u64 base = POINTER(module, module, core_layout.base);
  const __u64 code = FIELD(module, module, core_layout.text_size);
  const __u64 read_only = FIELD(module, module, core_layout.ro_after_init_size);
  if (type == MOD_TEXT) return (struct extent){base, code};
  if (type == MOD_RODATA) return (struct extent){base + code, read_only - code};
  return (struct extent){base + read_only, FIELD(module, module, core_layout.size) - read_only};
}

static __always_inline int is_core(__u64 module) {
  static const char ib_core[] = "ib_core", rdma_cm[] = "rdma_cm", ib_cm[] = "ib_cm", iw_cm[] = "iw_cm";
  char name[sizeof ib_core + 1] = {};
  BPF_CORE_READ_STR_INTO(&name, (struct module*)module, name);
  return !bpf_strncmp(name, sizeof name, ib_core) || !bpf_strncmp(name, sizeof name, rdma_cm) ||
         !bpf_strncmp(name, sizeof name, ib_cm) || !bpf_strncmp(name, sizeof name, iw_cm);
}

struct imports {
  __u64 list;
  __u64 entry;
  __u64 has_core;
};

static long next_import(__u64 index __attribute__((unused)), struct imports* imports) {
  imports->entry = POINTER(list_head, imports->entry, next);
  if (!imports->entry || imports->entry == imports->list) return 1;
  const __u64 use = imports->entry - bpf_core_field_offset(struct module_use, target_list);
  imports->has_core = is_core(POINTER(module_use, use, target));
  return imports->has_core != 0;
}

static __always_inline __u16 new_number(__u64 module) {
  if (is_core(module)) return CORE_MODULE;
  // Only a kernel that can unload modules lists their imports.
  if (!bpf_core_field_exists(struct module, target_list)) return NO_MODULE;
  const __u64 list = module + bpf_core_field_offset(struct module, target_list);
  struct imports imports = {list, list};
  bpf_loop(MAX_IMPORTED_MODULES, next_import, &imports, 0);
  if (!imports.has_core) return NO_MODULE;
  __u64 number =
      FIRST_RDMA_MODULE + __sync_fetch_and_add(&rdma_module_loads, 1) % (MODULE_NUMBERS - FIRST_RDMA_MODULE);
  // The verifier knows no bound for a remainder. Clang 19 does, and without the barrier it drops the mask.
  barrier_var(number);
  number &= MODULE_NUMBERS - 1;
  is_driver[number] = 0;
  return number;
}

struct numbering {
  __u64 first_page;
  __u64 number;
};

static long number_page(__u64 index, const struct numbering* numbering) {
  module_of_page[(numbering->first_page + index) % CPU_CODE_PAGES] = numbering->number;
  return 0;
}

static __always_inline void number_code(struct extent code, __u16 number) {
  struct numbering numbering = {code.start / CPU_PAGE_BYTES, number};
  bpf_loop((code.size + CPU_PAGE_BYTES - 1) / CPU_PAGE_BYTES, number_page, &numbering, 0);
}

static __always_inline __u16 number_of(__u64 module) { return module_at(extent_of(module, MOD_TEXT).start); }

static __always_inline int send_module(enum record_type type, __u64 module) {
  const __u16 number = type == RECORD_MODULE_FREED ? number_of(module) : new_number(module);
  number_code(extent_of(module, MOD_TEXT), type == RECORD_MODULE_FREED ? NO_MODULE : number);
  number_code(extent_of(module, MOD_INIT_TEXT), type == RECORD_MODULE_FREED ? NO_MODULE : number);
  __sync_fetch_and_add(&module_epoch, 1);
  struct module_record* record = begin_record(type, sizeof *record);
  if (!record) return 0;
  record->head.value = number;
  BPF_CORE_READ_STR_INTO(&record->name, (struct module*)module, name);
  record->code = extent_of(module, MOD_TEXT);
  record->constants = extent_of(module, MOD_RODATA);
  record->variables = extent_of(module, MOD_DATA);
  send_record_now(record);
  return 0;
}

TRACEPOINT(module_load) { return send_module(RECORD_MODULE_LOADED, ctx->args[0]); }
// This fires after a module's exit function, and also after an init function that failed.
TRACEPOINT(module_free) { return send_module(RECORD_MODULE_FREED, ctx->args[0]); }

// The collector triggers this for each module that is loaded already, by reading /proc/modules.
LONE_KERNEL_FENTRY(module_refcount) {
  const __u64 module = traced_argument(ctx, 0);
  return module_listing_wanted && number_of(module) == NO_MODULE ? send_module(RECORD_MODULE_FOUND, module)
                                                                 : 0;
}

KERNEL_FENTRY(delete_module) {
  const struct pt_regs* registers = (const struct pt_regs*)traced_argument(ctx, 0);
  const char* name = (const char*)read_word((__u64)&CPU_FIRST_SYSCALL_ARGUMENT(registers));
  struct module_record* record = begin_record(RECORD_ENTERED, sizeof *record);
  if (!record) return 0;
  record->head.scope = SCOPE_UNLOAD;
  bpf_probe_read_user_str(record->name, NAME_SIZE, name);
  send_record_now(record);
  return 0;
}
KERNEL_FEXIT(delete_module) {
  struct record* record = begin_record(RECORD_RETURNED, sizeof *record);
  if (!record) return 0;
  record->scope = SCOPE_UNLOAD;
  send_record(record);
  return 0;
}
