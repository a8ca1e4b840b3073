#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace rdmasan {

// Already in words, so that it outlives its module and reads the same on any machine.
struct Frame {
  std::string function;
  std::string module;
  std::string file;  // empty without debug information
  std::uint32_t line = 0;
  std::uint64_t offset = 0;  // into the function, or into the module if the function is not known
  bool inlined = false;      // into the next frame
  // Only for a program's frame that has no line, so that debug information can be fetched for it later. A
  // trace keeps these beside the stack: see StackDefined.
  std::string build_id;
  std::uint64_t address = 0;

  static auto fields(auto& f) { return std::tie(f.function, f.module, f.file, f.line, f.offset, f.inlined); }
  auto operator<=>(const Frame&) const = default;
};

// Innermost frame first.
using Stack = std::vector<Frame>;

inline constexpr std::string_view kernel_image = "vmlinux";

// Without the compiler's suffixes, such as ".isra.0" and ".cold".
std::string_view plain_function(std::string_view function);

// Code of the kernel's, rdma-core's or the C++ library's headers, which was compiled into its user.
bool is_header_frame(const Frame& frame);

// The innermost frame that `owner` wrote itself. For built-in kernel code, the innermost one outside the RDMA
// core.
std::optional<std::size_t> owner_frame(const Stack& stack, std::string_view owner,
                                       bool (*is_foreign)(const Frame&) = is_header_frame);

// The call, the function that made it and that function's caller. Stacks that agree in these are one site,
// and so one bug. For a create, one frame fewer would join every user of a wrapper.
std::span<const Frame> site_of(const Stack& stack, int functions = 2);

}  // namespace rdmasan
