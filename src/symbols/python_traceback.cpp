#include "symbols/python_traceback.hpp"

#include <charconv>

#include "model/python.hpp"

namespace rdmasan {
namespace {

void append_code_point(std::string& text, std::uint32_t c) {
  // Python keeps a byte of a file's name that is not UTF-8 as a lone surrogate.
  if (c < 0x80 || (c >= 0xdc80 && c <= 0xdcff)) return text.push_back(static_cast<char>(c));
  const int more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xff80 >> more | c >> 6 * more));
  for (int i = more - 1; i >= 0; --i) text.push_back(static_cast<char>(0x80 | (c >> 6 * i & 0x3f)));
}

std::string without_escapes(std::string_view escaped) {
  std::string text;
  while (!escaped.empty()) {
    const std::size_t size = escaped.starts_with("\\x")   ? 4
                             : escaped.starts_with("\\u") ? 6
                             : escaped.starts_with("\\U") ? 10
                                                          : 0;
    std::uint32_t c = 0;
    // A backslash is not escaped itself, so only what CPython would have written counts as an escape.
    const bool is_escape =
        size != 0 && size <= escaped.size() &&
        std::from_chars(&escaped[2], escaped.data() + size, c, 16).ptr == escaped.data() + size &&
        (c < ' ' || c > '~') && c <= 0x10ffff;
    is_escape ? append_code_point(text, c) : text.push_back(escaped.front());
    escaped.remove_prefix(is_escape ? size : 1);
  }
  return text;
}

}  // namespace

Frame parse_traceback_line(std::string_view line) {
  constexpr std::string_view before_number = "\", line ", before_function = " in ";
  const std::size_t quote = line.find('"');
  const std::size_t file_end = line.rfind(before_number);
  const std::size_t number_end = line.find(before_function, file_end);
  if (number_end == std::string_view::npos || quote >= file_end) return python_frame("", 0, "");
  std::uint32_t number = 0;
  std::from_chars(&line[file_end + before_number.size()], &line[number_end], number);
  return python_frame(without_escapes(line.substr(quote + 1, file_end - quote - 1)), number,
                      without_escapes(line.substr(number_end + before_function.size())));
}

}  // namespace rdmasan
