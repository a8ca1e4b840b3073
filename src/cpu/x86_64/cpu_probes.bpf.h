// What the kernel probes need to know about the CPU. It has only macros, so that C++ can include it too.
#pragma once

#define __TARGET_ARCH_x86  // selects the registers behind libbpf's PT_REGS_* macros

#define CPU_PAGE_BYTES 4096
#define CPU_KERNEL_STACK_BYTES 16384

// The field of task_struct that holds the stack pointer of a task that is asleep.
#define CPU_SAVED_STACK_POINTER "thread.sp"

// The fields of a user's struct pt_regs in the order of DWARF's register numbers, with the program counter
// last.
#define CPU_DWARF_REGISTERS(r)                                                                              \
  (r).rax, (r).rdx, (r).rcx, (r).rbx, (r).rsi, (r).rdi, (r).rbp, (r).rsp, (r).r8, (r).r9, (r).r10, (r).r11, \
      (r).r12, (r).r13, (r).r14, (r).r15, (r).rip
#define CPU_DWARF_REGISTER_COUNT 17
#define CPU_DWARF_STACK_POINTER 7

// A system call enters the kernel through a wrapper, whose one argument points to the caller's registers.
#define CPU_SYSCALL_WRAPPER(name) "__x64_sys_" name
#define CPU_FIRST_SYSCALL_ARGUMENT(registers) ((registers)->rdi)

// The stack pointer that a kretprobe will see, given the one that the kprobe saw. `ret` pops one word.
#define CPU_SP_AFTER_RETURN(sp_at_entry) ((sp_at_entry) + 8)

// libbpf names only the first five arguments of a kprobe's function.
#define CPU_SIXTH_ARGUMENT(registers) ((registers)->r9)

// Where the ninth argument is at a function's entry. Six are in registers, and the rest follow the return
// address.
#define CPU_NINTH_ARGUMENT_AT(sp_at_entry) ((sp_at_entry) + 24)

// Where the return addresses are, given an fexit program's context. The arguments, the result and a frame
// pointer come first. If the function called its trampoline, and did not jump to it, the first address is in
// that function.
#define CPU_RETURN_ADDRESSES_AT(context, arguments) ((context) + 8 * ((arguments) + 2))

// The kernel's code and that of all modules lie within this many pages.
#define CPU_CODE_PAGES (1 << 19)
