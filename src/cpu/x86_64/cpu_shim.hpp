#pragma once

#include <cstdint>

#include "cpu_code.hpp"

namespace rdmasan::cpu {

inline constexpr std::uintptr_t cache_line_size = 64;
// Addresses that are this far apart compete for one set of the first-level data cache.
inline constexpr std::uintptr_t cache_way_size = 4096;

// Where a function has saved its return address, given its frame pointer.
constexpr std::uintptr_t return_slot_from_fp(std::uintptr_t frame_pointer) { return frame_pointer + 8; }

// Finds where each call of a stack has saved its return address, from the innermost out.
struct ReturnSlots {
  // Takes the caller's stack pointer and a reader of its registers.
  static std::uintptr_t next(std::uintptr_t stack_pointer, const auto& /*read_register*/) {
    return stack_pointer - 8;
  }
};

// Keeps later loads from overtaking earlier ones, which only the compiler could make them do.
inline void order_loads() { asm volatile("" ::: "memory"); }

constexpr bool may_tag_heap() { return false; }

}  // namespace rdmasan::cpu

// Exports `name`, which calls `chooser` with the caller's arguments and then jumps to the function that it
// returns, with those same arguments and the same return address. A wrapper in C++ could not do that: dlsym
// and dlopen go by who called them, and execl takes any number of arguments. The chooser gets that return
// address as a seventh argument.
// clang-format off
#define RDMASAN_TRAMPOLINE(name, chooser)                                                          \
  asm(".pushsection .text\n .globl " #name "\n .type " #name ", @function\n" #name ":\n"           \
      ".cfi_startproc\n endbr64\n"                                                                 \
      "push %rdi\n push %rsi\n push %rdx\n push %rcx\n push %r8\n push %r9\n push %rax\n"          \
      "sub $8, %rsp\n push 64(%rsp)\n .cfi_adjust_cfa_offset 72\n"                                 \
      "call " #chooser "\n mov %rax, %r11\n add $16, %rsp\n"                                       \
      "pop %rax\n pop %r9\n pop %r8\n pop %rcx\n pop %rdx\n pop %rsi\n pop %rdi\n"                 \
      ".cfi_adjust_cfa_offset -72\n jmp *%r11\n"                                                   \
      ".cfi_endproc\n .size " #name ", . - " #name "\n .popsection")
// clang-format on
