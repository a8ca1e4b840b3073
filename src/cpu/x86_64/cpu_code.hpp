#pragma once

#include <cstdint>

namespace rdmasan::cpu {

// DWARF's number for the return address. It is never in a register, so this is the program counter.
inline constexpr int return_register = 16;

inline constexpr bool suits_libunwind = true;

// Returns the return address of a call, given its relocation. The addend is the distance back from there.
constexpr std::uint64_t end_of_call(std::uint64_t offset, std::int64_t addend) { return offset - addend; }

// Return addresses are not signed.
constexpr std::uint64_t without_signature(std::uint64_t address) { return address; }

}  // namespace rdmasan::cpu
