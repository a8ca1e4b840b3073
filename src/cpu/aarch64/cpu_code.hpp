#pragma once

#include <cstdint>

namespace rdmasan::cpu {

// DWARF's number for the register that holds a function's return address until the function saves it.
inline constexpr int return_register = 30;

// Debian 12's libunwind loses its way at a signed return address, which libgcc's unwinder can follow.
inline constexpr bool suits_libunwind = false;

// Returns the return address of a call, given its relocation, which covers the whole instruction.
constexpr std::uint64_t end_of_call(std::uint64_t offset, std::int64_t /*addend*/) { return offset + 4; }

// Code that is built with -mbranch-protection signs a return address in its top bits before it saves it.
inline std::uint64_t without_signature(std::uint64_t address) {
  // The hint is xpaclri, which does nothing on a CPU that cannot sign.
  asm("mov x30, %0\n hint #7\n mov %0, x30" : "+r"(address) : : "x30");
  return address;
}

}  // namespace rdmasan::cpu
