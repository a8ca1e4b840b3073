#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "explain/kernel/frames.hpp"
#include "explain/kernel/phrases.hpp"
#include "explain/kernel/record.hpp"

namespace rdmasan::explain {

// Gathers words into records. Whatever it does not know is prose, which a record survives for a while.
class Recogniser {
 public:
  // Reads until only `lookahead` words are left. True if any belonged to a report or its context.
  bool read(Words& words, std::size_t lookahead);
  // Ends the open record, and forgets the context.
  void finish();

  bool is_inside_report() const { return open_.has_value(); }
  std::vector<Record> take_records() { return std::exchange(records_, {}); }

 private:
  enum class Phase : std::uint8_t { heading, stack, after_stack, ignoring_stack };

  // Each returns the number of words that it took.
  std::size_t take_phrase(const Match& match, const Words& words);
  std::size_t take_warning(const Match& match, const Words& words);
  std::size_t take_site(const Match& match, const Words& words);
  std::size_t take_frame(const Words& words);

  void take_header(const Match& match, const Words& words);
  void take_panic(const Match& match, const Words& words);
  void take_stack(const Phrase& phrase, const Word& word);
  bool is_believable(const ReadFrame& read, const Words& words) const;
  Record& open(Kind kind, const Word& word);
  Record& heading(Kind kind, const Word& word);
  void begin_section(std::string_view role, bool was_announced);
  bool is_open(Kind kind) const { return open_ && open_->kind == kind; }
  bool takes_more_stacks() const;
  void close();

  std::optional<Record> open_;
  Phase phase_ = Phase::heading;
  std::size_t unmatched_words_ = 0;      // words since the last that belonged
  std::size_t max_unmatched_words_ = 0;  // how many of those end the record
  std::optional<Removal> removal_;
  std::vector<Record> records_;
};

}  // namespace rdmasan::explain
