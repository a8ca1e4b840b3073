#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace rdmasan::explain {

// A set of short texts, one of which a line must hold to be worth reading. Looking for them is all the work
// that an ordinary line costs.
class Marks {
 public:
  static constexpr std::size_t shortest = sizeof(std::uint32_t);

  // The texts must outlive the set. A `next_word` narrows a mark that is common by itself.
  void add(std::string_view text, std::string_view next_word = {});
  // The marks that are added from now on belong to these groups, of which each is one bit.
  void begin_groups(unsigned groups) { groups_ = groups; }
  // Returns the groups that may have a mark in the line.
  unsigned groups_in(std::string_view line) const;
  bool may_be_in(std::string_view line) const { return groups_in(line) != 0; }

 private:
  struct Mark {
    std::string_view text;
    std::string_view next_word;
    unsigned groups;

    bool operator==(const Mark&) const = default;
    bool starts(std::string_view line) const;
  };

  static constexpr unsigned slot_bits = 16;

  static std::size_t slot(const char* text);
  unsigned groups_starting(std::string_view text, unsigned known) const;

  std::array<std::vector<Mark>, 1024> marks_;
  std::array<std::uint8_t, std::size_t{1} << slot_bits> groups_by_slot_{};
  unsigned groups_ = 1;
};

}  // namespace rdmasan::explain
