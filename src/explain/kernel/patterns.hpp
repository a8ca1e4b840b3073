#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "explain/input/marks.hpp"
#include "explain/kernel/words.hpp"

// A pattern is a sequence of words. A word may begin or end with the wildcard "*". "$" is the subject, and
// "..." is up to eight words. A word that ends in "#" holds the number there, which is hexadecimal after
// "0x". Lines are searched for the first word, or for the one behind "!", so that must be one that they
// seldom hold.
namespace rdmasan::explain {

struct Fit {
  std::size_t row = 0;
  std::size_t length = 0;  // in words
  std::string subject;
  std::optional<std::uint64_t> number;
};

// The patterns of a table's rows.
class Patterns {
 public:
  explicit Patterns(const auto& table) {
    for (const auto& row : table) add(row.pattern);
  }

  // Returns the first row, from `first_row` on, whose pattern starts at the first word.
  std::optional<Fit> match(const Words& words, std::size_t first_row = 0) const;

 private:
  struct Pattern {
    std::size_t row;
    std::vector<std::string_view> words;
  };

  void add(std::string_view text);

  static constexpr std::size_t second_letters = 128;

  std::array<std::vector<Pattern>, 256> by_initial_;
  std::array<std::bitset<second_letters>, 256> may_start_;  // by a word's first two letters
  std::size_t rows_ = 0;
};

void add_mark_of(std::string_view pattern, Marks& marks);

// Returns whether the words that fit are those of a format string.
bool is_source_code(const Words& words, const Fit& fit);

std::string words_text(const Words& words, std::size_t from, std::size_t to);

}  // namespace rdmasan::explain
