#include "model/kernel_fault.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace rdmasan {

KernelFault KernelFault::parse(const std::string& text) {
  constexpr std::size_t max_name = 95;
  const auto is_name = [](const std::string& name) {
    return !name.empty() && name.size() <= max_name &&
           std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  };
  const std::size_t colon = std::min(text.find(':'), text.size());
  const std::size_t at = std::min(text.find('@'), colon);
  KernelFault fault{text.substr(0, at), at < colon ? text.substr(at + 1, colon - at - 1) : ""};
  std::uint32_t ordinal = 1;
  const char* end = text.data() + text.size();
  const bool counts = colon == text.size() || std::from_chars(text.data() + colon + 1, end, ordinal) ==
                                                  std::from_chars_result{end, std::errc()};
  fault.ordinal = ordinal;
  if (is_name(fault.call) && is_name(fault.caller) && counts && ordinal > 0) return fault;
  throw Failure(fmt::format("--fail {} does not name a call", printable(text)),
                "write CALL@CALLER:N as a sweep prints it, such as ib_alloc_mr@frwr_mr_init:1",
                exit_code::usage);
}

std::string KernelFault::text() const { return fmt::format("{}@{}:{}", call, caller, ordinal); }

const Frame& caller_of(const Stack& call) {
  const auto caller = std::find_if(call.begin() + 1, call.end(), [](const Frame& f) { return !f.inlined; });
  return caller == call.end() ? call.back() : *caller;
}

}  // namespace rdmasan
