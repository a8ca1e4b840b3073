#include "explain/kernel/words.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "base/ascii.hpp"
#include "explain/input/characters.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t longest_word = 256;
constexpr std::size_t longest_bracket = 24;
constexpr std::size_t longest_syslog_prefix = 6;
constexpr std::size_t longest_unknown_prefix = 10;
constexpr std::size_t microsecond_digits = 6;
constexpr std::size_t longest_uptime_digits = 9;  // UCX stamps its lines like dmesg, but counts from 1970
constexpr std::size_t words_remembered = 12;
constexpr std::size_t max_old_text = 32768;

// How lines of `dmesg -t` begin, which has no prefix to know it by.
constexpr std::string_view typical_openings =
    "ACPI: BIOS-e820: NET: PCI: RPC: rcu: smpboot: clocksource: x86/* EXT4-fs audit: IPv6: pci_bus Freeing "
    "systemd[1]: rdma_rxe: nvmet: nvmet_rdma: infiniband mlx5_core mlx4_core";

bool is_clock(std::string_view word) {
  const std::size_t colon = word.find(':');
  return colon != word.npos && colon >= 2 && colon + 6 <= word.size() && word[colon + 3] == ':' &&
         made_of(word.substr(colon - 2, 2), is_digit) && made_of(word.substr(colon + 1, 2), is_digit) &&
         made_of(word.substr(colon + 4, 2), is_digit);
}

bool is_month(std::string_view word) {
  return word.size() == 3 && fits_any(word, "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec");
}

bool is_quoting(std::string_view word, bool starts_line) {
  if (word == "|" || word == "[" || word == "]") return true;
  if (!starts_line) return false;
  const bool is_initials = word.ends_with('>') && made_of(word.substr(0, word.size() - 1), is_letter);
  const bool is_frame_number = word.starts_with('#') && made_of(word.substr(1), is_digit);
  return is_initials || is_frame_number || stripped(word, "+-*#:/").empty();
}

bool differ_only_in_digits(std::string_view a, std::string_view b) {
  while (true) {
    while (!a.empty() && is_digit(a[0])) a.remove_prefix(1);
    while (!b.empty() && is_digit(b[0])) b.remove_prefix(1);
    if (a.empty() || b.empty() || a[0] != b[0]) return a.empty() && b.empty();
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
}

std::uint64_t caller_named(std::string_view id) { return std::hash<std::string_view>()(id) | 1; }

// A word in the middle of a line can be a prefix or a quoting mark only if it has a special character, or
// passes `may_be_prefix`.
enum Trait : std::uint8_t { special = 1, compound = 2, separator = 4 };

// Only spaces, line ends and nulls are left below the printable characters.
constexpr auto traits = [] {
  std::array<std::uint8_t, 128> table{};
  std::fill_n(table.begin(), ' ' + 1, separator);
  for (const char c : std::string_view("<>[]|;,?")) table[c] = special;
  for (const char c : std::string_view("+_:")) table[c] = compound;
  return table;
}();

bool may_be_prefix(std::string_view word) {
  return word == "kernel:" || word == "vmunix:" || word == "kmemleak:";
}

}  // namespace

bool is_pci_address(std::string_view word) {
  return word.size() == 12 && word[4] == ':' && word[7] == ':' && word[10] == '.';
}

const Word Words::nothing_{{.starts_line = true}};

void Words::forget_dropped() {
  const std::size_t forgotten = head_ - std::min(head_, words_remembered);
  queue_.erase(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(forgotten));
  head_ -= forgotten;
  std::uint32_t end = 0;
  for (Word& word : queue_) {
    std::memmove(&text_[end], &text_[word.offset], word.size);
    word.offset = std::exchange(end, end + word.size);
  }
  text_.resize(end);
}

std::vector<std::string_view> Words::before() const {
  std::vector<std::string_view> words;
  for (std::size_t at = head_; at > 0 && at < queue_.size() && words.size() < words_remembered; --at) {
    if (queue_[at].starts_message) break;
    words.push_back(text_of(queue_[at - 1]));
  }
  return words;
}

std::string Words::line_around(std::size_t length) const {
  std::size_t first = head_, end = std::min(head_ + length, queue_.size());
  while (first > 0 && first < end && head_ - first < words_remembered && !queue_[first].starts_line) --first;
  while (end < queue_.size() && end - head_ < length + words_remembered && !queue_[end].starts_line) ++end;
  std::string text;
  for (std::size_t at = first; at < end; ++at)
    text.append(at == first ? "" : " ").append(text_of(queue_[at]));
  return text;
}

std::string_view Words::last(std::size_t back) const {
  return back < size() ? text_of(queue_[queue_.size() - 1 - back]) : "";
}

// The words that follow a prefix of the kernel's are a message of their own, from a caller yet to be named.
void Words::start_message() {
  next_.starts_line = next_.starts_message = true;
  next_.caller = 0;
}

void Words::retract(std::size_t count) {
  queue_.resize(queue_.size() - std::min(count, size()));
  start_message();
}

void Words::add_line(std::string_view line) {
  if (text_.size() > max_old_text) forget_dropped();
  const std::size_t old_size = text_.size();
  append_plain_characters(text_, line);
  const std::string_view plain = std::string_view(text_).substr(old_size);
  next_.starts_line = true;
  for (const char* end = plain.data() + take_uptime(plain); end < plain.data() + plain.size(); ++end) {
    const char* start = end;
    unsigned found = 0;
    for (; traits[*end] != separator; ++end) found |= traits[*end];
    const std::string_view word(start, std::min<std::size_t>(end - start, longest_word));
    const bool is_plain =
        (found & special) == 0 && !next_.starts_line && saw_kernel_prefix() && !may_be_prefix(word);
    if (!word.empty()) is_plain ? append(word, found & compound) : add(word, found & compound);
    if (*end == '\n') next_.starts_line = true;
  }
  end_unknown_prefix();
}

// Most lines begin with dmesg's "[   12.345678] ". This reads it as `take_bracketed` would, but in one pass.
std::size_t Words::take_uptime(std::string_view line) {
  if (!line.starts_with('[')) return 0;
  const char* next = line.data() + 1;  // the text ends with a null
  const auto take_number = [&next] {
    std::uint64_t number = 0;
    for (; is_digit(*next); ++next) number = number * 10 + (*next - '0');
    return static_cast<double>(number);
  };
  while (*next == ' ') ++next;
  const char* start = next;
  const double seconds = take_number();
  const char* point = next++;
  if (*point != '.' || point > start + longest_uptime_digits) return 0;
  const double microseconds = take_number();
  if (next != point + 1 + microsecond_digits || next[0] != ']' || next[1] != ' ') return 0;
  next_.time = seconds + microseconds / 1e6;
  saw_prefix_ = true;
  start_message();
  return next + 2 - line.data();
}

// Consoles, CI and cluster shells each have a prefix of their own. It is what two lines share before a frame.
void Words::end_unknown_prefix() {
  const auto line_before = [this](std::size_t end) {
    while (end > head_ && !queue_[--end].starts_line) {
    }
    return end;
  };
  const auto may_start_frame = [this](const Word& word) {
    return word.is_compound ? has(text_of(word), "+0x") : text_of(word) == "?";
  };
  const std::size_t second = line_before(queue_.size());
  std::size_t first = line_before(second);
  if (first > head_ && queue_[first].follows_prefix) first = line_before(first);
  std::size_t length = 0;
  while (length < longest_unknown_prefix && first + length + 1 < second &&
         second + length + 1 < queue_.size() && !may_start_frame(queue_[second + length]) &&
         differ_only_in_digits(text_of(queue_[first + length]), text_of(queue_[second + length])))
    ++length;
  for (const std::size_t at : {first + length, second + length}) {
    if (length > 0 && may_start_frame(queue_[at])) queue_[at].starts_line = queue_[at].follows_prefix = true;
  }
}

void Words::add(std::string_view word, bool is_compound) {
  while (const std::size_t length = take_prefix(word)) word.remove_prefix(length);
  if (word.empty() || is_quoting(word, next_.starts_line) || take_date(word) || mend(word)) return;
  if (word == "kmemleak:") return;  // its prefix on every line, when it prints to the console
  if (word.size() > 1 && word[0] == '?') {
    add(word.substr(0, 1), false);
    word.remove_prefix(word.find_first_not_of('?') == word.npos ? word.size() : word.find_first_not_of('?'));
  }
  if (!saw_kernel_prefix()) {
    const bool follows_opening = size() > 0 && queue_.back().starts_line;
    if (next_.starts_line && fits_any(word, typical_openings)) ++typical_lines_;
    if (follows_opening && ((word.ends_with(':') && is_pci_address(stripped(word, ":"))) ||
                            (last() == "Linux" && word == "version")))
      ++typical_lines_;
  }
  append(word, is_compound);
}

void Words::append(std::string_view word, bool is_compound) {
  const auto offset = static_cast<std::uint32_t>(word.data() - text_.data());
  queue_.push_back({next_, offset, static_cast<std::uint16_t>(word.size()), is_compound});
  next_ = {.time = next_.time, .caller = next_.caller};
}

// The length of the one prefix that starts the word, or 0.
std::size_t Words::take_prefix(std::string_view word) {
  if (word.empty()) return 0;
  if (word[0] == '>') return 1;
  if (word.size() >= 3 && word[0] == '<' && is_digit(word[1]) && word[2] == '>') {
    next_.starts_line = true;
    return 3;
  }
  // The "12:" or "12-" of `grep -n`.
  if (const std::size_t end =
          next_.starts_line && is_digit(word[0]) ? word.find_first_not_of("0123456789") : 0;
      end != 0 && end != word.npos && (word[end] == ':' || word[end] == '-') &&
      (end + 1 == word.size() || !is_digit(word[end + 1])))
    return end + 1;
  // /dev/kmsg and netconsole: "4,1234,5520309477,-;".
  if (const std::size_t end = is_digit(word[0]) ? word.find(';') : word.npos; end != word.npos) {
    const std::size_t flags = word.find_first_not_of("0123456789,");
    if (std::count(word.begin(), word.begin() + flags, ',') >= 2) {
      const std::size_t stamp = word.find(',', word.find(',') + 1) + 1;
      next_.time = static_cast<double>(leading_number(word.substr(stamp)).value_or(0)) / 1e6;
      saw_prefix_ = true;
      start_message();
      if (const std::size_t id = word.substr(0, end).find("caller="); id != word.npos)
        next_.caller = caller_named(word.substr(id + 7, end - id - 7));
      return end + 1;
    }
  }
  // `grep . /proc/*/stack` names the task on each line.
  if (const std::size_t end = word.starts_with("/proc/") ? word.find("/stack:[") : word.npos;
      end != word.npos) {
    next_.starts_line = true;
    next_.caller = caller_named(word.substr(0, end));
    return word.find('[', end);
  }
  return take_bracketed(word);
}

// Time stamps, caller ids and addresses. The opening bracket may have been a word of its own.
std::size_t Words::take_bracketed(std::string_view word) {
  const std::size_t close = word.substr(0, longest_bracket).find(']');
  if (close == word.npos) return 0;
  const std::string_view inside = stripped(word.substr(0, close), "[");
  const std::string_view bare = stripped(inside, "<+>");
  const std::size_t point = bare.find('.');
  if (point != bare.npos && made_of(bare.substr(point + 1), is_digit) &&
      (point == 0 || made_of(bare.substr(0, point), is_digit))) {
    const bool has_microseconds = bare.size() - point - 1 == microsecond_digits;
    if (has_microseconds && bare.size() == inside.size()) {
      next_.time = static_cast<double>(leading_number(bare).value_or(0)) +
                   static_cast<double>(leading_number(bare.substr(point + 1)).value_or(0)) / 1e6;
    }
    saw_prefix_ |= has_microseconds && point <= longest_uptime_digits;
    start_message();
    return close + 1;
  }
  if (made_of(bare, is_hex) && (inside.starts_with('<') || bare.size() == 16)) {
    next_.follows_address = true;
    next_.is_from_proc = bare == "0";
    return close + 1;
  }
  const bool is_caller =
      (bare.starts_with('T') || bare.starts_with('C')) && made_of(bare.substr(1), is_digit);
  if (is_caller) next_.caller = caller_named(bare);
  return is_caller ? close + 1 : 0;
}

// The prefixes of syslog, the journal and `dmesg -T` are known only by their last word.
bool Words::take_date(std::string_view word) {
  if (word == "kernel:" || word == "vmunix:" || word == "kernel[0]:") {
    std::size_t clock = 0;
    while (clock < longest_syslog_prefix && !is_clock(last(clock))) ++clock;
    if (clock < longest_syslog_prefix) {
      retract(clock + (is_month(last(clock + 2)) ? 3 : 1));
      saw_prefix_ = true;
    } else if (saw_prefix_ && !next_.starts_line && size() > 0 && queue_.back().starts_line) {
      retract(1);  // the host, after the time stamp of `journalctl -o short-monotonic`
    } else if (next_.starts_line) {
      ++typical_lines_;  // once, it may be "kernel: 6.1" in a bug report
    }
    return true;
  }
  if (word.size() == 5 && word[4] == ']' && made_of(word.substr(0, 4), is_digit) && is_clock(last())) {
    retract(is_month(last(2)) ? 4 : 1);  // in another language, the date stays behind as prose
    saw_prefix_ = true;
    return true;
  }
  const bool is_iso = word.size() > 26 && word[10] == 'T' && word[19] == ',' && is_clock(word);
  if (is_iso) start_message();
  saw_prefix_ |= is_iso;
  return is_iso;
}

// A terminal breaks a line at its last column, even inside a frame's offset or module.
bool Words::mend(std::string_view word) {
  if (!next_.starts_line || size() == 0 || last().size() + word.size() > longest_word) return false;
  const std::string_view head = last();
  const bool splits_module = head.starts_with('[') && made_of(head.substr(1), is_name_character) &&
                             word.ends_with(']') &&
                             made_of(word.substr(0, word.size() - 1), is_name_character);
  const bool is_offset = made_of(word, [](char c) { return is_digit(c) || is_one_of(c, "abcdef+/x"); });
  if (!splits_module && !is_offset) return false;
  const bool head_lacks_size = has(head, "+") && (!has(head, "/0x") || head.ends_with("/0x"));
  if (!splits_module && !word.starts_with("+0x") && !(head_lacks_size && has(head, "_"))) return false;
  Word& mended = queue_.back();
  std::memmove(&text_[mended.offset + mended.size], word.data(), word.size());
  mended.size += word.size();
  mended.is_compound = true;
  next_.starts_line = false;
  return true;
}

}  // namespace rdmasan::explain
