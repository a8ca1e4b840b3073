#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/stack.hpp"

namespace rdmasan {

// The value of `lab --fail` that fails no call, and lists the call sites.
inline constexpr std::string_view no_fault = "none";

// One call that a kernel module makes, written CALL@CALLER:N. With no address in it, it survives a rebuild.
struct KernelFault {
  std::string call;
  std::string caller;
  std::uint64_t ordinal = 1;  // the call's place among all such calls from that function

  // Throws if the text is not of that form.
  static KernelFault parse(const std::string& text);
  static bool is_one(std::string_view fault) { return fault.find('@') != std::string_view::npos; }
  std::string text() const;
};

// Returns the frame of the function that made the call with which the stack begins.
const Frame& caller_of(const Stack& call);

}  // namespace rdmasan
