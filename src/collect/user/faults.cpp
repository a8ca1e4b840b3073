#include "collect/user/faults.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace rdmasan::user {

shim::Fault parse_fault(const std::string& text) {
  const std::size_t colon = text.find(':');
  std::uint64_t ordinal = 1;
  if (colon != std::string::npos) {
    const auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), ordinal);
    if (error != std::errc() || end != text.data() + text.size() || ordinal == 0) {
      throw Failure(fmt::format("--fail {} does not count a call", text),
                    "write CALL:N, where the first call is 1", exit_code::usage);
    }
  }
  std::vector<std::string> names;
  for (std::size_t i = 0; i < shim::api_rows.size(); ++i) {
    const shim::ApiRow& row = shim::api_rows[i];
    if (row.failure == shim::FailsWith::never) continue;
    if (text.substr(0, colon) == row.name) return {shim::family_of(static_cast<shim::Api>(i)), ordinal};
    names.emplace_back(row.name);
  }
  throw Failure(fmt::format("{} is not a call that can be failed", text.substr(0, colon)),
                "name one of: " + join(names, " "), exit_code::usage);
}

}  // namespace rdmasan::user
