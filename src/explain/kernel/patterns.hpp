#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "explain/input/marks.hpp"
#include "explain/kernel/words.hpp"

// A pattern is a sequence of words. A word may begin or end with the wildcard "*", but the first word needs
// four letters before it. "$" is the subject, and "..." is up to eight words. A word that ends in "#" holds
// the number there, which is hexadecimal after "0x". Lines are searched for the first word, or for the one
// behind "!", so that must be one that they seldom hold.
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
  // A quick test, which nearly all other words fail.
  bool may_start_with(std::string_view word) const { return may_start_[slot_of(word)]; }

 private:
  struct Pattern {
    std::size_t row;
    std::vector<std::string_view> words;
  };

  void add(std::string_view text);

  static constexpr unsigned slot_bits = 14;
  static constexpr std::size_t letters_in_slot = sizeof(std::uint32_t);

  static std::size_t slot_of(std::string_view word) {
    std::uint32_t letters = 0;
    if (word.size() >= letters_in_slot) {
      std::memcpy(&letters, word.data(), letters_in_slot);
    } else {
      for (const char c : word) letters = letters << 8 | static_cast<unsigned char>(c);
    }
    return letters * 0x9e3779b1U >> (32 - slot_bits);
  }

  std::array<std::vector<Pattern>, 256> by_initial_;
  std::array<bool, std::size_t{1} << slot_bits> may_start_{};
  std::size_t rows_ = 0;
};

void add_mark_of(std::string_view pattern, Marks& marks);

// Returns whether the words that fit are those of a format string.
bool is_source_code(const Words& words, const Fit& fit);

std::string words_text(const Words& words, std::size_t from, std::size_t to);

}  // namespace rdmasan::explain
