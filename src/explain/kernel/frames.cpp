#include "explain/kernel/frames.hpp"

#include <array>

#include "base/ascii.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t max_places = 12;

constexpr auto is_symbol_character = [] {
  std::array<bool, 256> table{};
  for (char c = '.'; c <= 'z'; ++c) table[c] = is_name_character(c) || c == '.';
  return table;
}();

bool is_symbol(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && name[0] != '.' && name.back() != '.' &&
         made_of(name, [](unsigned char c) { return is_symbol_character[c]; });
}

struct Symbol {
  std::string_view name;
  std::optional<std::uint64_t> offset;
};

std::optional<Symbol> read_symbol(std::string_view word) {
  // "0010:" in a RIP line, and the brackets of s390 and ARM.
  if (word.size() > 5 && word[4] == ':' && made_of(word.substr(0, 4), is_hex)) word.remove_prefix(5);
  // The crash utility's offsets are decimal.
  const bool is_decimal = word.ends_with(']') && !has(word, "+0x");
  const std::size_t plus = word.find(is_decimal ? "+" : "+0x");
  const std::string_view name = plus == word.npos ? word : stripped(word.substr(0, plus), "(.+-\"");
  if (!is_symbol(name)) return std::nullopt;
  if (plus == word.npos) return Symbol{name};
  return Symbol{name,
                leading_number(word.substr(plus + (is_decimal ? 1 : 3)), is_decimal ? 10 : 16).value_or(0)};
}

// "[ib_core]", or "[ib_core 5ba3...]" with a build id. The number of words that it takes.
std::size_t read_module(const Words& words, std::size_t at, ReadFrame& frame) {
  const std::string_view word = words[at];
  if (!word.starts_with('[')) return 0;
  const std::size_t close = word.find(']');
  const std::string_view name = word.substr(1, close == word.npos ? close : close - 1);
  const bool has_build_id = words[at + 1].size() > 16 && made_of(stripped(words[at + 1], "]),"), is_hex);
  if (!made_of(name, is_name_character) || made_of(name, is_digit) || (close == word.npos && !has_build_id))
    return 0;
  if (name == "inline") {
    frame.inlined = true;
  } else if (name == "snip" || name == "cut" || name == "trimmed" || name == "sic" || name == "PATCH") {
    return 0;
  } else {
    frame.module = name;
  }
  return close == word.npos ? 2 : 1;
}

// A quick test for the words that may follow a frame's function, which are read in `read_frame`.
bool may_describe_frame(const Words& words, std::size_t at) {
  const std::string_view word = words[at];
  return word.starts_with('[') || word.starts_with('(') || word == "at" ||
         (words.at(at).is_compound && has(word, ":"));
}

}  // namespace

bool read_place(std::string_view word, Place& place) {
  word = stripped(word, "(),!");
  if (word.find(':') == word.npos) return false;
  const std::size_t colon = word.rfind(':');
  // The decoders write "-1" or "?" where the compiler gave no line.
  if (!made_of(word.substr(colon + 1), is_digit) && !word.ends_with(":-1") && !word.ends_with(":?"))
    return false;
  const std::string_view file = word.substr(0, colon);
  if (!fits_any(file, "*.c *.h *.S *.rs")) return false;
  place.file = file;
  place.line = static_cast<std::uint32_t>(leading_number(word.substr(colon + 1)).value_or(0));
  return true;
}

std::optional<ReadFrame> read_frame(const Words& words, std::size_t start) {
  const bool is_stale = words[start] == "?";
  std::size_t at = start + (is_stale ? 1 : 0);
  const std::optional<Symbol> symbol = read_symbol(words[at]);
  if (!symbol) return std::nullopt;
  ReadFrame read{.function = symbol->name,
                 .offset = symbol->offset.value_or(0),
                 .is_stale = is_stale,
                 .is_certain = symbol->offset || words.at(start).follows_address};
  ++at;

  bool is_decoded = false;
  for (std::size_t i = 0; i < max_places && may_describe_frame(words, at); ++i) {
    const bool is_from_crash_utility =
        words[at] == "at" && words[at + 1].size() == 16 && made_of(words[at + 1], is_hex);
    if (words[at] == "(discriminator" || is_from_crash_utility) {
      at += 2;
    } else if (read_place(words[at], read.place) || words[at] == "(??:?)") {
      // Of several, the last is in the function itself.
      is_decoded |= words[at].starts_with('(');
      read.is_certain |= has(read.function, "_") || words.at(start).starts_line;
      ++at;
    } else if (const std::size_t length = read_module(words, at, read)) {
      read.is_certain |= has(read.function, "_");
      at += length;
    } else if (words[at] == "(P)" || words[at] == "(unreliable)") {
      read.is_stale |= words[at++] == "(unreliable)";
    } else {
      break;
    }
  }
  // decode_stacktrace.sh drops the brackets from the module. The next frame would have a place of its own.
  Place unused;
  const std::string_view after = words[at];
  if (is_decoded && read.module.empty() && made_of(after, is_name_character) &&
      (after[0] < 'A' || after[0] > 'Z') && (!words.at(at).starts_line || has(after, "_")) &&
      !read_place(words[at + 1], unused)) {
    read.module = words[at++];
  }
  read.length = at - start;
  return read;
}

}  // namespace rdmasan::explain
