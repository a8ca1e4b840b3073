#pragma once

#include <compare>
#include <cstdint>
#include <optional>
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

  static auto fields(auto& f) { return std::tie(f.function, f.module, f.file, f.line, f.offset, f.inlined); }
  auto operator<=>(const Frame&) const = default;
};

// Innermost frame first.
using Stack = std::vector<Frame>;

inline constexpr std::string_view kernel_image = "vmlinux";

// Without the compiler's suffixes, such as ".isra.0" and ".cold".
std::string_view plain_function(std::string_view function);

// The innermost frame of `owner`. For built-in kernel code, the innermost one outside the RDMA core.
std::optional<std::size_t> owner_frame(const Stack& stack, std::string_view owner);

}  // namespace rdmasan
