// What the kernel probes need to know about the CPU. It has only macros, so that C++ can include it too.
#pragma once

#define __TARGET_ARCH_arm64  // selects the registers behind libbpf's PT_REGS_* macros

// These are the least that a kernel has. Its pages may also have 16 or 64 KiB, and its stacks up to 64 KiB.
#define CPU_PAGE_BYTES 4096
#define CPU_KERNEL_STACK_BYTES 16384

// The field of task_struct that holds the stack pointer of a task that is asleep.
#define CPU_SAVED_STACK_POINTER "thread.cpu_context.sp"

// struct pt_regs begins with the registers in the order of DWARF's numbers, with the program counter last. So
// CPU_DWARF_REGISTERS is not needed to put them in that order.
#define CPU_DWARF_REGISTER_COUNT 33
#define CPU_DWARF_STACK_POINTER 31

// A system call enters the kernel through a wrapper, whose one argument points to the caller's registers.
#define CPU_SYSCALL_WRAPPER(name) "__arm64_sys_" name
#define CPU_FIRST_SYSCALL_ARGUMENT(registers) (((const struct user_pt_regs*)(registers))->regs[0])

// libbpf names only the first five arguments of a kprobe's function.
#define CPU_SIXTH_ARGUMENT(registers) (((const struct user_pt_regs*)(registers))->regs[5])

// The stack pointer that a kretprobe will see, given the one that the kprobe saw. `ret` pops nothing.
#define CPU_SP_AFTER_RETURN(sp_at_entry) (sp_at_entry)

// Where the ninth argument is at a function's entry. Eight are in registers.
#define CPU_NINTH_ARGUMENT_AT(sp_at_entry) (sp_at_entry)

// Where the return address is, given an fexit program's context. The arguments, the result and two saved
// registers come first. Two frame records follow on a multiple of 16 bytes, and the second is the caller's.
#define CPU_RETURN_ADDRESSES_AT(context, arguments) ((((context) + 8 * ((arguments) + 3) + 15) & ~15ULL) + 24)

// At a function's entry its caller is only in the link register, where the kernel's unwinder does not look. A
// stack was taken there if it begins at a kprobe's instruction, which is `brk #4`.
#define CPU_KPROBE_INSTRUCTION 0xd4200080
#define CPU_LINK_REGISTER_AT(registers) ((registers) + 30ULL * 8)

// The kernel's code and that of all modules lie within this many pages, or 2 GiB.
#define CPU_CODE_PAGES (1 << 19)
