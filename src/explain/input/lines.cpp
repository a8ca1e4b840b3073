#include "explain/input/lines.hpp"

#include <strings.h>

#include <map>
#include <utility>

#include "base/ascii.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t longest_line = 4096;
constexpr std::size_t narrowest_terminal = 60;
constexpr std::size_t shortest_soft_break = 60;
constexpr std::size_t longest_soft_break = 100;  // 76, and the quoting of a few replies

// Passes on each whole line, and leaves the rest. A long line is cut between words, as if it were wrapped.
template <class Sink>
std::string_view cut_lines(std::string_view text, const Sink& sink) {
  while (true) {
    const std::string_view window = text.substr(0, longest_line);
    std::size_t end = window.find('\n');
    if (end == window.npos) {
      if (window.size() < longest_line) return text;
      end = window.find_last_of(" \r");
      if (end == window.npos || end < longest_line / 2) end = longest_line - 1;
    }
    sink(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
}

bool is_stamped(std::string_view line) {
  return (line.size() > 1 && line[0] == '[' && (line[1] == ' ' || is_digit(line[1]))) ||
         has(line, " kernel: ");
}

// A terminal breaks every long message at the same column, even inside a word. A mailer breaks between words.
std::size_t terminal_width(std::string_view text) {
  std::map<std::size_t, std::size_t> breaks;
  std::size_t all = 0;
  std::string_view before;
  cut_lines(text, [&](std::string_view line) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (before.size() >= narrowest_terminal && !before.ends_with('=') && is_stamped(before) &&
        !line.empty() && !is_stamped(line)) {
      ++breaks[before.size()];
      ++all;
    }
    before = line;
  });
  if (breaks.empty()) return 0;
  const auto [widest, fitting] = *breaks.rbegin();
  return fitting >= 3 && fitting * 5 >= all * 4 ? widest : 0;
}

bool starts_without_case(std::string_view text, std::string_view start) {
  return text.size() >= start.size() && ::strncasecmp(text.data(), start.data(), start.size()) == 0;
}

// People paste the body without its headers. "size=20480" must not pass for an escape.
bool shows_quoted_printable(std::string_view line) {
  for (std::size_t at = line.find('='); at != line.npos; at = line.find('=', at + 1)) {
    const std::string_view rest = line.substr(at + 1);
    if (rest.starts_with("3D") || rest.starts_with("C2=") || rest.starts_with("C3=") ||
        rest.starts_with("E2="))
      return true;
    if ((rest == "20" || rest.starts_with("09")) && (at == 0 || !is_name_character(line[at - 1])))
      return true;
  }
  return false;
}

bool ends_softly(std::string_view line) {
  return line.ends_with('=') && !line.ends_with("==") && line.size() >= shortest_soft_break &&
         line.size() <= longest_soft_break;
}

void append_unescaped(std::string& text, std::string_view line) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    const bool is_escape =
        line[i] == '=' && i + 2 < line.size() && is_hex(line[i + 1]) && is_hex(line[i + 2]);
    text += is_escape ? static_cast<char>(leading_number(line.substr(i + 1, 2), 16).value_or(' ')) : line[i];
    if (is_escape) i += 2;
  }
}

}  // namespace

void Lines::feed(std::string_view text) {
  const auto take_line = [this](std::string_view line) { unfold(line); };
  if (!terminal_width_) terminal_width_ = terminal_width(text);
  partial_ += text;
  partial_.erase(0, partial_.size() - cut_lines(partial_, take_line).size());
}

void Lines::finish() {
  feed("\n\n");
  decoded_ += '\n';
  release_decoded();
}

void Lines::unfold(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  const bool is_full = !line.empty() && line.size() == terminal_width_;
  if (!is_full && folded_.empty()) return take(line);
  if (!folded_.empty() && (is_stamped(line) || folded_.size() > longest_line))
    take(std::exchange(folded_, {}));
  folded_ += line;
  if (!is_full) take(std::exchange(folded_, {}));
}

void Lines::take(std::string_view line) {
  read_mail_header(line);
  if (transfer_ == Transfer::base64 && take_base64(line)) return;
  if (transfer_ == Transfer::plain && shows_quoted_printable(line)) transfer_ = Transfer::quoted_printable;
  const bool escapes = transfer_ == Transfer::quoted_printable;
  const bool continues = escapes ? line.ends_with('=') : ends_softly(line);
  if (!continues && decoded_.empty() && !(escapes && has(line, "="))) return sink_(line);

  if (continues) line.remove_suffix(1);
  if (escapes) {
    append_unescaped(decoded_, line);
  } else {
    decoded_ += line;
  }
  if (!continues) decoded_ += '\n';
  release_decoded();
}

void Lines::read_mail_header(std::string_view line) {
  constexpr std::string_view header = "content-transfer-encoding:";
  if (line.starts_with("From ")) transfer_ = Transfer::plain;  // the next mail of an mbox
  if (line.empty() || (line[0] != 'C' && line[0] != 'c') || !starts_without_case(line, header)) return;
  const std::string_view value = stripped(line.substr(header.size()), " \t");
  transfer_ = starts_without_case(value, "quoted-printable") ? Transfer::quoted_printable
              : starts_without_case(value, "base64")         ? Transfer::base64
                                                             : Transfer::plain;
}

bool Lines::take_base64(std::string_view line) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string_view digits = line.substr(0, line.find_last_not_of('=') + 1);
  if (digits.empty() || line.size() % 4 != 0 || digits.find_first_not_of(alphabet) != digits.npos)
    return false;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char c : digits) {
    bits = (bits << 6 | static_cast<unsigned>(alphabet.find(c))) & 0xffff;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    decoded_ += static_cast<char>(bits >> count);
  }
  release_decoded();
  return true;
}

void Lines::release_decoded() { decoded_.erase(0, decoded_.size() - cut_lines(decoded_, sink_).size()); }

}  // namespace rdmasan::explain
