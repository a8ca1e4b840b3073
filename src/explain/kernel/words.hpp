#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rdmasan::explain {

// What is known of a word from all that came before it.
struct Setting {
  bool starts_line = false;
  bool starts_message = false;   // it follows a time stamp or the like, which a wrapped line lacks
  bool follows_prefix = false;   // it starts its line only after words that the line before had too
  bool follows_address = false;  // "[<ffffffff81000000>]"
  bool is_from_proc = false;     // that address was "[<0>]", as in /proc/PID/stack
  std::optional<double> time;    // of the latest time stamp, in seconds
  std::uint64_t caller = 0;      // stands for the task or CPU that printed it, if the log says
};

struct Word : Setting {
  std::uint32_t offset = 0;  // in the text that `Words` holds
  std::uint16_t size = 0;
  bool is_compound = false;  // if false, it holds no plus sign, underscore or colon
};

// "0000:17:00.0"
bool is_pci_address(std::string_view word);

// The kernel's own words, without prefixes and quoting. Recognition reads words and not lines, so it does not
// matter where a mailer broke the lines, or whether it kept any.
class Words {
 public:
  void add_line(std::string_view line);

  std::size_t size() const { return queue_.size() - head_; }
  // The number of words that were dropped.
  std::uint64_t position() const { return position_; }
  // Past the end is an empty word that starts a line.
  const Word& at(std::size_t index) const { return index < size() ? queue_[head_ + index] : nothing_; }
  std::string_view operator[](std::size_t index) const { return text_of(at(index)); }
  void drop(std::size_t count) {
    count = std::min(count, size());
    head_ += count;
    position_ += count;
  }
  // The last word that was dropped.
  std::string_view previous() const { return head_ > 0 ? text_of(queue_[head_ - 1]) : ""; }
  // The dropped words that may be of the same message as the first word, nearest first.
  std::vector<std::string_view> before() const;
  // The first `length` words, with the rest of their lines.
  std::string line_around(std::size_t length) const;

  bool saw_kernel_prefix() const { return saw_prefix_ || typical_lines_ > 1; }
  void start_file() { *this = Words(); }

 private:
  std::string_view text_of(const Word& word) const { return {text_.data() + word.offset, word.size}; }
  void forget_dropped();
  // These words are parts of `text_`.
  void add(std::string_view word, bool is_compound);
  void append(std::string_view word, bool is_compound);
  std::size_t take_uptime(std::string_view line);
  std::size_t take_prefix(std::string_view word);
  std::size_t take_bracketed(std::string_view word);
  bool take_date(std::string_view word);
  void end_unknown_prefix();
  bool mend(std::string_view word);
  std::string_view last(std::size_t back = 0) const;
  void start_message();
  void retract(std::size_t count);

  static const Word nothing_;
  std::string text_;
  std::vector<Word> queue_;  // it begins with words that were dropped
  std::size_t head_ = 0;
  std::uint64_t position_ = 0;
  Setting next_;
  bool saw_prefix_ = false;
  std::size_t typical_lines_ = 0;
};

}  // namespace rdmasan::explain
