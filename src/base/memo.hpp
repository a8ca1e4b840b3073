#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace rdmasan {

// Returns `compute(text)`, and remembers the result for the next call with that text. `compute` must be a
// lambda whose result depends on the text alone. Each lambda gets a table of its own, which never grows.
template <class Compute>
auto memoised(std::string_view text, Compute compute) {
  using Value = decltype(compute(text));
  constexpr std::size_t size = 4096;
  thread_local std::vector<std::pair<std::string, Value>> table(size, {"", compute("")});
  auto& [known, value] = table[std::hash<std::string_view>()(text) % size];
  if (known != text) {
    value = compute(text);
    known = text;
  }
  return value;
}

}  // namespace rdmasan
