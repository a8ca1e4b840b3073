#include "explain/input/marks.hpp"

#include <cstring>

#include "base/ascii.hpp"

namespace rdmasan::explain {
namespace {

std::uint32_t four_bytes(const char* text) {
  std::uint32_t bytes = 0;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

}  // namespace

// The next word may be on the next line, or behind quoting or an escape, so only a plain word rules it out.
bool Marks::Mark::starts(std::string_view line) const {
  if (!line.starts_with(text)) return false;
  if (next_word.empty()) return true;
  line.remove_prefix(text.size());
  const std::size_t next = line.find_first_not_of(' ');
  if (next == line.npos || !is_name_character(line[next])) return true;
  return next > 0 && line[next] == next_word[0] &&
         (next + 1 == line.size() || line[next + 1] == next_word[1]);
}

std::size_t Marks::slot(const char* text) { return four_bytes(text) * 0x9e3779b1U >> (32 - slot_bits); }

void Marks::add(std::string_view text, std::string_view next_word) {
  if (text.size() < shortest) return;
  const bool is_plain = next_word.size() > 1 && is_letter(next_word[0]) && is_letter(next_word[1]);
  const Mark mark{text, is_plain ? next_word.substr(0, 2) : "", groups_};
  const std::size_t at = slot(text.data());
  groups_by_slot_[at] |= groups_;
  std::vector<Mark>& marks = marks_[at % marks_.size()];
  if (std::find(marks.begin(), marks.end(), mark) == marks.end()) marks.push_back(mark);
}

unsigned Marks::groups_starting(std::string_view text, unsigned known) const {
  for (const Mark& mark : marks_[slot(text.data()) % marks_.size()]) {
    if ((mark.groups & ~known) != 0 && mark.starts(text)) known |= mark.groups;
  }
  return known;
}

unsigned Marks::groups_in(std::string_view line) const {
  constexpr std::uint32_t high_bits = 0x80808080;
  if (line.size() < shortest) return 0;
  const auto marked = [this](const char* text) -> unsigned { return groups_by_slot_[slot(text)]; };
  const std::size_t places = line.size() - shortest + 1;
  std::uint32_t seen = 0;
  unsigned found = 0;
  // Four places to a branch: this loop is where the time goes.
  for (std::size_t at = 0; at < places; at += shortest) {
    if (at + shortest <= places) {
      const char* text = line.data() + at;
      seen |= four_bytes(text);
      if (((marked(text) | marked(text + 1) | marked(text + 2) | marked(text + 3)) & ~found) == 0) continue;
    }
    for (std::size_t i = at; i < std::min(at + shortest, places); ++i) {
      seen |= four_bytes(line.data() + i);
      if ((marked(line.data() + i) & ~found) != 0) found = groups_starting(line.substr(i), found);
    }
  }
  // Typography or a colour code may hide a mark.
  const bool may_hide = ((seen | four_bytes(line.data() + places - 1)) & high_bits) != 0 || has(line, "\x1b");
  return may_hide ? ~0U : found;
}

}  // namespace rdmasan::explain
