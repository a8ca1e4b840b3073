#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

// Tests on characters that, unlike those of <cctype>, take any byte and ignore the locale.
namespace rdmasan {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; }
constexpr bool is_hex(char c) { return is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'f'); }
constexpr bool is_name_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

constexpr bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// False for an empty text.
template <class Test>
[[gnu::always_inline]] inline bool made_of(std::string_view text, Test test) {
  for (const char c : text) {
    if (!test(c)) return false;
  }
  return !text.empty();
}

// The lists of characters are short, so a call of memchr for each would cost more than this loop.
[[gnu::always_inline]] inline bool is_one_of(char c, std::string_view characters) {
  return std::find(characters.begin(), characters.end(), c) != characters.end();
}

[[gnu::always_inline]] inline std::string_view stripped(std::string_view text, std::string_view characters) {
  while (!text.empty() && is_one_of(text.front(), characters)) text.remove_prefix(1);
  while (!text.empty() && is_one_of(text.back(), characters)) text.remove_suffix(1);
  return text;
}

inline std::optional<std::uint64_t> leading_number(std::string_view text, int base = 10) {
  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value, base).ec != std::errc()) return {};
  return value;
}

// Calls `test` on each word of a table's cell until it holds.
template <class Test>
bool any_word(std::string_view words, Test test) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (test(word)) return true;
    words.remove_prefix(std::min(words.size(), word.size() + 1));
  }
  return false;
}

// A pattern may begin or end with a star.
inline bool fits(std::string_view text, std::string_view pattern) {
  const bool open_start = pattern.starts_with('*');
  if (open_start) pattern.remove_prefix(1);
  const bool open_end = pattern.ends_with('*');
  if (open_end) pattern.remove_suffix(1);
  if (open_start) return open_end ? has(text, pattern) : text.ends_with(pattern);
  return open_end ? text.starts_with(pattern) : text == pattern;
}

inline bool fits_any(std::string_view text, std::string_view patterns) {
  return any_word(patterns, [text](std::string_view pattern) { return fits(text, pattern); });
}

}  // namespace rdmasan
