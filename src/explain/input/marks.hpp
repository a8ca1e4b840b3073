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
  bool may_be_in(std::string_view line) const;

 private:
  struct Mark {
    std::string_view text;
    std::string_view next_word;

    bool operator==(const Mark&) const = default;
    bool starts(std::string_view line) const;
  };

  static constexpr unsigned slot_bits = 16;

  static std::size_t slot(const char* text);
  bool starts_with_mark(std::string_view text) const;

  std::array<std::vector<Mark>, 1024> marks_;
  std::array<std::uint8_t, std::size_t{1} << slot_bits> is_marked_{};
};

}  // namespace rdmasan::explain
