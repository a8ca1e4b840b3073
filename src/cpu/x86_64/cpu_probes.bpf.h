// What the kernel probes need to know about the CPU. It has only macros, so that C++ can include it too.
#pragma once

#define __TARGET_ARCH_x86  // selects the registers behind libbpf's PT_REGS_* macros

#define CPU_PAGE_BYTES 4096
#define CPU_KERNEL_STACK_BYTES 16384

// A system call enters the kernel through a wrapper, whose one argument points to the caller's registers.
#define CPU_SYSCALL_WRAPPER(name) "__x64_sys_" name
#define CPU_FIRST_SYSCALL_ARGUMENT(registers) ((registers)->rdi)

// The stack pointer that a kretprobe will see, given the one that the kprobe saw. `ret` pops one word.
#define CPU_SP_AFTER_RETURN(sp_at_entry) ((sp_at_entry) + 8)
