#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

// The layout of a trace file around its records. docs/formats.md describes it.
namespace rdmasan::trace {

static_assert(std::endian::native == std::endian::little, "headers are stored as they lie in memory");

inline constexpr std::string_view magic = "\x89rdmasan\r\n\x1a\n";
// Every trace of format 1 is also a valid trace of format 2, so one reader serves both.
inline constexpr std::uint32_t format_version = 2;

// The complement distinguishes a damaged size from a file that was cut short.
struct BlockHeader {
  std::uint32_t size;
  std::uint32_t size_complement;
};

inline constexpr std::size_t target_block_size = 1 << 20;
inline constexpr std::size_t max_block_size = 64 << 20;  // applies both before and after compression

}  // namespace rdmasan::trace
