#pragma once

#include <sys/prctl.h>

#include <cstdint>
#include <utility>

#include "cpu_code.hpp"

namespace rdmasan::cpu {

inline constexpr std::uintptr_t cache_line_size = 64;
// Addresses that are this far apart compete for one set of the first-level data cache. Neoverse cores have
// four ways of this size.
inline constexpr std::uintptr_t cache_way_size = 16384;

// Where a function has saved its return address, given its frame pointer.
constexpr std::uintptr_t return_slot_from_fp(std::uintptr_t frame_pointer) { return frame_pointer + 8; }

// Finds where each call of a stack has saved its return address, from the innermost out.
class ReturnSlots {
 public:
  // Takes the caller's stack pointer and a reader of its registers. A frame record may lie anywhere in the
  // callee's frame, so this returns 0 if the callee has no frame pointer.
  std::uintptr_t next(std::uintptr_t stack_pointer, const auto& read_register) {
    const std::uintptr_t slot = return_slot_from_fp(std::exchange(frame_pointer_, read_register(29)));
    return slot >= std::exchange(stack_pointer_, stack_pointer) && slot < stack_pointer ? slot : 0;
  }

 private:
  std::uintptr_t frame_pointer_ = 0, stack_pointer_ = UINTPTR_MAX;  // of the callee
};

// Keeps later loads from overtaking earlier ones.
inline void order_loads() { asm volatile("dmb ishld" ::: "memory"); }

// With memory tagging, a block's header has another tag than the block, so reading it would fault.
inline bool may_tag_heap() { return ::prctl(PR_GET_TAGGED_ADDR_CTRL, 0L, 0L, 0L, 0L) > 0; }

}  // namespace rdmasan::cpu

// Exports `name`, which calls `chooser` with the caller's arguments and then jumps to the function that it
// returns, with those same arguments and the same return address. The chooser gets that return address as a
// seventh argument. The hint is the landing pad `bti c`, and such a pad accepts a jump only through x16 or
// x17.
// clang-format off
#define RDMASAN_TRAMPOLINE(name, chooser)                                                              \
  asm(".pushsection .text\n .balign 4\n .globl " #name "\n .type " #name ", %function\n" #name ":\n"   \
      ".cfi_startproc\n hint #34\n"                                                                    \
      "stp x29, x30, [sp, #-80]!\n .cfi_def_cfa_offset 80\n .cfi_offset 29, -80\n .cfi_offset 30, -72\n" \
      "mov x29, sp\n"                                                                                  \
      "stp x0, x1, [sp, #16]\n stp x2, x3, [sp, #32]\n stp x4, x5, [sp, #48]\n stp x6, x7, [sp, #64]\n" \
      "mov x6, x30\n bl " #chooser "\n mov x16, x0\n"                                                  \
      "ldp x0, x1, [sp, #16]\n ldp x2, x3, [sp, #32]\n ldp x4, x5, [sp, #48]\n ldp x6, x7, [sp, #64]\n" \
      "ldp x29, x30, [sp], #80\n .cfi_restore 29\n .cfi_restore 30\n .cfi_def_cfa_offset 0\n br x16\n" \
      ".cfi_endproc\n .size " #name ", . - " #name "\n .popsection")
// clang-format on
