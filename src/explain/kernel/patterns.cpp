#include "explain/kernel/patterns.hpp"

#include <span>
#include <stdexcept>

#include "base/ascii.hpp"
#include "base/text.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t longest_skip = 8;

std::optional<std::uint64_t> number_behind(std::string_view word, std::string_view opening) {
  const bool is_anywhere = opening.starts_with('*');
  opening.remove_prefix(is_anywhere ? 1 : 0);
  const std::size_t at = word.find(opening);
  if (at == word.npos || (at > 0 && !is_anywhere)) return std::nullopt;
  return leading_number(word.substr(at + opening.size()), opening.ends_with("0x") ? 16 : 10);
}

bool rest_fits(std::span<const std::string_view> pattern, const Words& words, std::size_t at, Fit& fit) {
  for (std::size_t step = 0; step < pattern.size(); ++step, ++at) {
    const std::string_view wanted = pattern[step];
    const std::string_view word = words[at];
    if (word.empty()) return false;
    if (wanted == "...") {
      for (std::size_t skip = 0; skip <= longest_skip; ++skip) {
        if (rest_fits(pattern.subspan(step + 1), words, at + skip, fit)) return true;
      }
      return false;
    }
    if (wanted == "$") {
      fit.subject = stripped(word, ":,\"");
    } else if (wanted.ends_with('#')) {
      fit.number = number_behind(word, wanted.substr(0, wanted.size() - 1));
      if (!fit.number) return false;
    } else if (!fits(word, wanted)) {
      return false;
    }
  }
  fit.length = at;
  return true;
}

}  // namespace

void Patterns::add(std::string_view text) {
  std::vector<std::string_view> words = split(text, ' ');
  for (std::string_view& word : words) word.remove_prefix(word.starts_with('!') ? 1 : 0);
  if (has(words[0].substr(0, letters_in_slot), "*"))
    throw std::logic_error("a pattern begins with too few letters: " + std::string(text));
  may_start_[slot_of(words[0])] = true;
  by_initial_[static_cast<unsigned char>(words[0][0])].push_back({rows_++, words});
}

std::optional<Fit> Patterns::match(const Words& words, std::size_t first_row) const {
  const std::string_view first = words[0];
  if (first.empty()) return std::nullopt;
  for (const auto& [row, pattern] : by_initial_[static_cast<unsigned char>(first[0])]) {
    if (row < first_row || !fits(first, pattern.front())) continue;
    if (Fit fit{row}; rest_fits(std::span(pattern).subspan(1), words, 1, fit)) return fit;
  }
  return std::nullopt;
}

void add_mark_of(std::string_view pattern, Marks& marks) {
  const bool is_chosen = has(pattern, "!");
  if (is_chosen) pattern.remove_prefix(pattern.find('!') + 1);
  const std::vector<std::string_view> words = split(pattern, ' ');
  // A word of three letters is long enough with the space behind it.
  if (is_chosen && words[0].size() + 1 == Marks::shortest)
    return marks.add(pattern.substr(0, Marks::shortest));
  marks.add(stripped(words[0], "*"), words.size() > 1 && !words[0].ends_with('*') ? words[1] : "");
}

bool is_source_code(const Words& words, const Fit& fit) {
  if (has(words.previous(), "(\"") || words.previous().starts_with("\"%")) return true;
  for (std::size_t i = 0; i < fit.length; ++i) {
    if (fits_any(words[i], "%* *=%* *:%* 0x%* *(%*")) return true;
  }
  return false;
}

std::string words_text(const Words& words, std::size_t from, std::size_t to) {
  std::string text;
  for (std::size_t i = from; i < to; ++i) text.append(i == from ? "" : " ").append(words[i]);
  return text;
}

}  // namespace rdmasan::explain
