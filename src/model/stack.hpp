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

// A frame is symbolised when it is recorded, so it outlives its module and reads the same anywhere.
struct Frame {
  std::string function;
  std::string module;
  std::string file;  // empty without debug information
  std::uint32_t line = 0;
  std::uint64_t offset = 0;  // into the function, or into the module if the function is not known
  bool inlined = false;      // this function was inlined into that of the next frame
  // These two are set only for a program's frame that has no line, so that debug information can be fetched
  // for it later. A trace keeps them beside the stack, in StackDefined.
  std::string build_id;
  std::uint64_t address = 0;

  static auto fields(auto& f) { return std::tie(f.function, f.module, f.file, f.line, f.offset, f.inlined); }
  auto operator<=>(const Frame&) const = default;
};

// The innermost frame comes first.
using Stack = std::vector<Frame>;

inline constexpr std::string_view kernel_image = "vmlinux";

// Strips the compiler's suffixes, such as ".isra.0" and ".cold".
std::string_view plain_function(std::string_view function);

// Returns whether the frame is code from a header of the kernel, of rdma-core or of the C++ library.
bool is_header_frame(const Frame& frame);

// Finds the innermost frame of `owner`'s own code. For built-in kernel code, that is the innermost frame
// outside the RDMA core.
std::optional<std::size_t> owner_frame(const Stack& stack, std::string_view owner,
                                       bool (*is_foreign)(const Frame&) = is_header_frame);

// Returns the frames of the call, the function that made it and that function's caller. Stacks that agree in
// these are one site, and so one bug. Without the caller, all users of a create wrapper would be one site.
std::span<const Frame> site_of(const Stack& stack, int functions = 2);

}  // namespace rdmasan
