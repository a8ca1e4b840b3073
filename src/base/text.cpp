#include "base/text.hpp"

#include <fmt/format.h>
#include <unicode/utf8.h>

#include <array>
#include <cstring>

#include "base/ascii.hpp"

namespace rdmasan {
namespace {

// Returns the length of the UTF-8 character that starts `text`, or 0 if it is invalid or unsafe to print.
std::size_t printable_length(std::string_view text) {
  std::int32_t length = 0;
  UChar32 code = 0;  // negative if the bytes are not UTF-8
  U8_NEXT(text.data(), length, std::min<std::ptrdiff_t>(std::ssize(text), U8_MAX_LENGTH), code);
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_control || reorders_text || code == 0xfffe || code == 0xffff ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+:,./@%";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::string shell_line(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  quoted.reserve(words.size());
  for (const std::string& word : words) quoted.push_back(shell_word(word));
  return join(quoted, " ");
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) break;
    text.remove_prefix(end + 1);
  }
  return pieces;
}

std::string_view trim(std::string_view text) { return stripped(text, " \t\r\n"); }

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::to_string(fmt::join(pieces, separator));
}

std::string listed(std::vector<std::string> items, std::size_t limit) {
  if (items.size() < 2) return join(items, "");
  const std::string last =
      items.size() > limit ? fmt::format("{} more", items.size() - limit + 1) : items.back();
  items.resize(std::min(items.size(), limit) - 1);
  return join(items, ", ") + " and " + last;
}

std::string columns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      text += i + 1 < row.size() ? fmt::format("{:{}}", row[i], widths[i] + 2) : row[i];
    text += '\n';
  }
  return text;
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 4096) return counted(bytes, "byte");  // small sizes are exact, as in kmemleak's reports
  std::size_t unit = 0;
  double amount = static_cast<double>(bytes) / 1024;
  for (; amount >= 1023.95; amount /= 1024) ++unit;
  std::string number = fmt::format("{:.1f}", amount);
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return fmt::format("{} {}", number, units.at(unit));
}

std::string signal_text(int signal) {
  const char* name = ::sigabbrev_np(signal);
  return fmt::format("signal {}", signal) + (name != nullptr ? fmt::format(" (SIG{})", name) : "");
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace rdmasan
