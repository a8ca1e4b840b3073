// SPDX-License-Identifier: GPL-2.0-only
// Counts the calls that modules make to chosen functions, and makes one of those calls fail. It is for a lab
// guest only. src/collect/kernel/injector.cpp writes these lines to /proc/rdmasan_fault:
//
//   hook ADDRESS CALL RESULT GFP  CALL is the function's name in reports, RESULT is an `enum result`, and
//                                 GFP is the index of its gfp_t argument, or -1
//   start                         begin to trace the hooked functions
//   list                          forget all calls, and count those that follow
//   fail CALL CALLER N            the same, and fail the Nth such call that the function CALLER makes
//   stop                          count and fail no more calls
//
// Reading the file gives a line for each call site: CALL FIRST LAST FAILED FRAME;FRAME;... The numbers are
// the places of its first, last and failed call among all such calls from its function.
#include <linux/ftrace.h>
#include <linux/kallsyms.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/stacktrace.h>
#include <linux/utsname.h>
#include <rdma/ib_verbs.h>

#ifdef CONFIG_ARM64
#define SAVE_REGISTERS 0  // the arguments are always saved, and the other registers cannot be
#define argument_of ftrace_regs_get_argument
#define jump_to ftrace_regs_set_instruction_pointer
#define is_virtual_machine() of_machine_is_compatible("linux,dummy-virt")
#else
#define SAVE_REGISTERS FTRACE_OPS_FL_SAVE_REGS
#define argument_of(registers, index) regs_get_kernel_argument(ftrace_get_regs(registers), index)
#define jump_to(registers, address) instruction_pointer_set(ftrace_get_regs(registers), address)
#define is_virtual_machine() boot_cpu_has(X86_FEATURE_HYPERVISOR)
#endif

enum {
  MAX_HOOKS = 192,
  MAX_USERS = 64,
  MAX_SITES = 1024,
  MAX_FRAMES = 24,
  NAME_SIZE = 96,
  STACK_SIZE = 1536
};
enum result { NO_MEMORY = 'm', INVALID = 'i', NULL_POINTER = 'n', REFUSED_POST = 'p', NOT_MODIFIED = 'q' };

struct hook {
  unsigned long address;
  char call[NAME_SIZE];
  char result;
  int gfp_argument;
};

struct site {
  unsigned long address;  // 0 once its module has gone
  const struct hook* hook;
  struct site* counter;  // the first site of the same call in the same function
  unsigned int calls, first, last, failed;
  char name[NAME_SIZE];
  char stack[STACK_SIZE];
};

// This is the kernel's struct module_use, which newer kernels keep to themselves.
struct import {
  struct list_head source_list, target_list;
  struct module *source, *target;
};

static DEFINE_RAW_SPINLOCK(lock);
static struct hook hooks[MAX_HOOKS];
static struct module* users[MAX_USERS];
static struct site sites[MAX_SITES];
static int hook_count, site_count;
static bool is_counting, has_overflowed;
static struct {
  char call[NAME_SIZE], caller[NAME_SIZE];
  unsigned int ordinal;
} fault;

// One of these runs in place of the hooked function. A long serves both as an int and as an ERR_PTR.
static notrace long no_memory(void) { return -ENOMEM; }
static notrace long invalid(void) { return -EINVAL; }
static notrace long null_pointer(void) { return 0; }
static notrace long refused_post(void* queue, void* request, void** refused) {
  if (refused) *refused = request;
  return -ENOMEM;
}

static void* stand_in(const struct hook* hook) {
  if (hook->result == REFUSED_POST) return refused_post;
  return hook->result == NO_MEMORY ? no_memory : hook->result == NULL_POINTER ? null_pointer : invalid;
}

static bool can_fail(const struct hook* hook, struct ftrace_regs* registers) {
  // Every teardown relies on the move to the error state, which no driver refuses.
  if (hook->result == NOT_MODIFIED)
    return ((struct ib_qp_attr*)argument_of(registers, 1))->qp_state != IB_QPS_ERR;
  return hook->gfp_argument < 0 || !(argument_of(registers, hook->gfp_argument) & __GFP_NOFAIL);
}

static bool is_in_user(unsigned long address) {
  for (int i = 0; i < MAX_USERS; i++) {
    const struct module* user = READ_ONCE(users[i]);
    if (user && within_module(address, user)) return true;
  }
  return false;
}

// ftrace reports the address of its own call, which may follow a landing pad.
static const struct hook* hook_at(unsigned long address) {
  for (int i = 0; i < hook_count; i++) {
    if (address - hooks[i].address <= 8) return &hooks[i];
  }
  return NULL;
}

// The compiler's suffixes do not count, so a function and its .cold part are one.
static bool is_same_function(const char* a, const char* b) {
  const size_t length = strcspn(a, ".+");
  return length == strcspn(b, ".+") && !strncmp(a, b, length);
}

static struct site* site_at(unsigned long address, const struct hook* hook) {
  struct site *site, *counter = NULL;
  char name[NAME_SIZE];
  for (site = sites; site < sites + site_count; site++) {
    if (site->address == address && site->hook == hook) return site;
  }
  snprintf(name, sizeof name, "%pB", (void*)address);
  for (site = sites; site < sites + site_count; site++) {
    if (strcmp(site->hook->call, hook->call) || !is_same_function(site->name, name)) continue;
    counter = site->counter;
    if (!strcmp(site->name, name)) break;  // its module has been loaded again
  }
  if (site == sites + MAX_SITES) {
    has_overflowed = true;
    return NULL;
  }
  if (site == sites + site_count) {
    memset(&sites[site_count++], 0, sizeof *site);
    strscpy(site->name, name, sizeof site->name);
    site->counter = counter ?: site;
  }
  site->address = address;
  site->hook = hook;
  return site;
}

// The frames are named at once, because their modules may be gone when the list is read.
static void save_stack(struct site* site) {
  unsigned long frames[MAX_FRAMES];
  const unsigned int depth = stack_trace_save(frames, MAX_FRAMES, 0);
  int length = scnprintf(site->stack, STACK_SIZE, "%s", site->name);
  bool is_past_site = false;
  for (unsigned int i = 0; i < depth; i++) {
    if (is_past_site)
      length += scnprintf(site->stack + length, STACK_SIZE - length, ";%pB", (void*)frames[i]);
    is_past_site |= frames[i] == site->address;
  }
}

// Returns whether this is the call to fail.
static bool count_call(unsigned long caller, const struct hook* hook) {
  struct site* site;
  if (fault.ordinal && strcmp(hook->call, fault.call)) return false;
  site = site_at(caller, hook);
  if (!site) return false;
  site->last = ++site->counter->calls;
  if (!site->first) {
    site->first = site->last;
    if (!fault.ordinal) save_stack(site);
  }
  if (site->last != fault.ordinal || !is_same_function(site->name, fault.caller)) return false;
  site->failed = site->last;
  save_stack(site);
  return true;
}

static notrace void on_call(unsigned long callee, unsigned long caller, struct ftrace_ops* ops,
                            struct ftrace_regs* registers) {
  const struct hook* hook;
  unsigned long flags;
  bool fails;
  if (!READ_ONCE(is_counting) || caller < MODULES_VADDR || !is_in_user(caller)) return;
  hook = hook_at(callee);
  if (!hook || !can_fail(hook, registers)) return;
  raw_spin_lock_irqsave(&lock, flags);
  fails = count_call(caller, hook);
  raw_spin_unlock_irqrestore(&lock, flags);
  if (!fails) return;
  // If the kernel now dies at once, only this line tells the host that the call was reached.
  pr_notice("rdmasan_fault: failing %s in %pB\n", hook->call, (void*)caller);
  jump_to(registers, (unsigned long)stand_in(hook));
}

// With IPMODIFY, a function that has an fexit probe too is skipped as well.
static struct ftrace_ops tracing = {
    .func = on_call, .flags = SAVE_REGISTERS | FTRACE_OPS_FL_RECURSION | FTRACE_OPS_FL_IPMODIFY};

static int add_hook(struct hook hook) {
  int error, i = 0;
  if (!hook.address || hook_at(hook.address)) return 0;
  // A driver that is loaded again gets its old places back.
  while (i < hook_count && (hooks[i].address || strcmp(hooks[i].call, hook.call))) i++;
  if (i == MAX_HOOKS) return -ENOSPC;
  error = ftrace_set_filter_ip(&tracing, hook.address, 0, 0);
  if (error) return error;
  hooks[i] = hook;
  smp_store_release(&hook_count, max(hook_count, i + 1));
  return 0;
}

// The posts are inline calls through the device's table, so the driver's functions are hooked.
static int on_device(struct ib_device* device) {
  const struct hook posts[] = {
      {(unsigned long)device->ops.post_send, "ib_post_send", REFUSED_POST, -1},
      {(unsigned long)device->ops.post_recv, "ib_post_recv", REFUSED_POST, -1},
      {(unsigned long)device->ops.post_srq_recv, "ib_post_srq_recv", REFUSED_POST, -1}};
  for (int i = 0; i < ARRAY_SIZE(posts); i++) has_overflowed |= add_hook(posts[i]) == -ENOSPC;
  return 0;
}
static struct ib_client client = {.name = KBUILD_MODNAME, .add = on_device};

static void replace_user(struct module* old, struct module* new) {
  for (int i = 0; i < MAX_USERS; i++) {
    if (users[i] != old) continue;
    WRITE_ONCE(users[i], new);
    return;
  }
  has_overflowed |= !old;
}

static bool imports_from_core(const struct module* module) {
  static const char* const core[] = {"ib_core", "rdma_cm", "ib_cm", "iw_cm"};
  const struct import* use;
  list_for_each_entry(use, &module->target_list, target_list) {
    if (match_string(core, ARRAY_SIZE(core), use->target->name) >= 0) return true;
  }
  return false;
}

static int on_module(struct notifier_block* notifier, unsigned long state, void* data) {
  struct module* module = data;
  if (state == MODULE_STATE_COMING && imports_from_core(module)) replace_user(NULL, module);
  if (state != MODULE_STATE_GOING) return NOTIFY_DONE;
  replace_user(module, NULL);
  for (int i = 0; i < site_count; i++) {
    if (within_module(sites[i].address, module)) sites[i].address = 0;
  }
  for (int i = 0; i < hook_count; i++) {
    if (!within_module(hooks[i].address, module)) continue;
    // ftrace turns itself off if its filter still has this address when the next module is loaded there.
    ftrace_set_filter_ip(&tracing, hooks[i].address, /*remove=*/1, 0);
    hooks[i].address = 0;
  }
  return NOTIFY_DONE;
}
static struct notifier_block module_notifier = {.notifier_call = on_module};

static int obey(const char* line) {
  struct hook hook = {};
  unsigned long flags;
  if (sscanf(line, "hook %lx %95s %c %d", &hook.address, hook.call, &hook.result, &hook.gfp_argument) == 4)
    return add_hook(hook);
  // With no hook, ftrace would trace every function.
  if (sysfs_streq(line, "start"))
    return hook_count ? ib_register_client(&client) ?: register_ftrace_function(&tracing) : -ENOENT;
  WRITE_ONCE(is_counting, false);
  if (sysfs_streq(line, "stop")) return 0;
  raw_spin_lock_irqsave(&lock, flags);
  site_count = fault.ordinal = 0;
  is_counting = sysfs_streq(line, "list") ||
                sscanf(line, "fail %95s %95s %u", fault.call, fault.caller, &fault.ordinal) == 3;
  raw_spin_unlock_irqrestore(&lock, flags);
  return is_counting ? 0 : -EINVAL;
}

static ssize_t write_line(struct file* file, const char __user* text, size_t size, loff_t* position) {
  char line[3 * NAME_SIZE] = "";
  if (size >= sizeof line || copy_from_user(line, text, size)) return -EINVAL;
  return obey(line) ?: size;
}

static int show_sites(struct seq_file* file, void* unused) {
  if (has_overflowed) seq_puts(file, "overflow\n");
  for (const struct site* site = sites; site < sites + site_count; site++) {
    seq_printf(file, "%s %u %u %u %s\n", site->hook->call, site->first, site->last, site->failed,
               site->stack[0] ? site->stack : site->name);
  }
  return 0;
}

static int open_sites(struct inode* inode, struct file* file) { return single_open(file, show_sites, NULL); }

static const struct proc_ops operations = {
    .proc_open = open_sites, .proc_read = seq_read, .proc_write = write_line, .proc_release = single_release};

// There is no exit function, because the guest is thrown away.
static int __init load(void) {
  const struct import *core, *use;
  if (strcmp(utsname()->nodename, "rdmasan-lab") || !is_virtual_machine()) {
    pr_err(
        "rdmasan_fault: this module breaks RDMA on purpose, so it loads only in a guest of `rdmasan lab`\n");
    return -EPERM;
  }
  list_for_each_entry(core, &THIS_MODULE->target_list, target_list) {
    list_for_each_entry(use, &core->target->source_list, source_list) {
      if (use->source != THIS_MODULE) replace_user(NULL, use->source);
    }
  }
  return proc_create("rdmasan_fault", 0600, NULL, &operations) ? register_module_notifier(&module_notifier)
                                                               : -ENOMEM;
}
module_init(load);
MODULE_LICENSE("GPL");
MODULE_DESCRIPTION("Makes one call of an RDMA user fail");
