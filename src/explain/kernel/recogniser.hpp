#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "explain/kernel/frames.hpp"
#include "explain/kernel/phrases.hpp"
#include "explain/kernel/record.hpp"

namespace rdmasan::explain {

// Gathers the words of one caller into records. Whatever it does not know is prose, which a record survives
// for a while.
class Recogniser {
 public:
  // Takes a phrase, a frame or a word. True if that belonged to a report or its context.
  bool step(Words& words);
  // Ends the open record.
  void close();

  bool is_open(Kind kind) const { return open_ && open_->kind == kind; }
  // The position of the earliest record that is not complete, if there is one.
  std::optional<std::uint64_t> first_open() const;
  bool has_records() const { return !records_.empty(); }
  std::vector<Record> take_records() { return std::exchange(records_, {}); }

 private:
  enum class Phase : std::uint8_t { heading, stack, after_stack, ignoring_stack };
  using Heading = std::pair<std::string, std::optional<double>>;  // a header's words and time

  // Each returns the number of words that it took. The first two return nothing if no pattern fits.
  std::optional<std::size_t> try_phrase(const Words& words);
  std::optional<std::size_t> try_complaint(const Words& words);
  std::size_t take_phrase(const Match& match, const Words& words);
  std::size_t take_warning(const Match& match, const Words& words);
  std::size_t take_site(const Match& match, const Words& words);
  std::size_t take_frame(const Words& words);

  void take_header(const Match& match, const Words& words);
  void take_taints(const Words& words);
  void take_panic(const Match& match, const Words& words);
  void take_stack(const Phrase& phrase, const Word& word);
  bool is_believable(const ReadFrame& read, const Words& words) const;
  Record& open(Kind kind, const Word& word);
  Record& heading(Kind kind, const Word& word);
  void begin_section(std::string_view role, bool was_announced);
  bool takes_more_stacks() const;
  void add_line(Record record, const Word& word);
  void tangle();

  std::optional<Record> open_;
  Phase phase_ = Phase::heading;
  std::size_t unmatched_words_ = 0;      // words since the last that belonged
  std::size_t max_unmatched_words_ = 0;  // how many of those end the record
  std::optional<Record> overlapped_;     // the report that was unfinished when the open one began
  std::uint64_t position_ = 0;
  Heading last_heading_;
  bool has_echo_ = false;  // two consoles print each line twice, which looks like two reports at once
  std::vector<Record> records_;
};

}  // namespace rdmasan::explain
