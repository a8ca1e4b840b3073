#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

namespace rdmasan::explain {

struct Word {
  std::string text;
  bool starts_line = false;
  bool follows_prefix = false;   // it starts its line only after words that the line before had too
  bool follows_address = false;  // "[<ffffffff81000000>]"
  bool is_from_proc = false;     // that address was "[<0>]", as in /proc/PID/stack
  std::optional<double> time;    // of the latest time stamp, in seconds
};

// The kernel's own words, without prefixes and quoting. Recognition reads words and not lines, so it does not
// matter where a mailer broke the lines, or whether it kept any.
class Words {
 public:
  void add_line(std::string_view line);

  std::size_t size() const { return queue_.size(); }
  // Past the end is an empty word that starts a line.
  const Word& at(std::size_t index) const;
  std::string_view operator[](std::size_t index) const { return at(index).text; }
  void drop(std::size_t count);
  // The last word that was dropped.
  std::string_view previous() const { return previous_; }

  bool saw_kernel_prefix() const { return saw_prefix_ || typical_lines_ > 1; }
  void start_file() { *this = Words(); }

 private:
  void add(std::string_view word);
  std::size_t take_prefix(std::string_view word);
  std::size_t take_bracketed(std::string_view word);
  bool take_date(std::string_view word);
  void end_unknown_prefix();
  bool mend(std::string_view word);
  std::string_view last(std::size_t back = 0) const;
  void retract(std::size_t count);

  std::deque<Word> queue_;
  std::string previous_;
  Word next_;
  bool saw_prefix_ = false;
  std::size_t typical_lines_ = 0;
};

}  // namespace rdmasan::explain
