#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace rdmasan::shim {

// The parts of an MR whose memory is gone, as offsets. If there are too many, the shortest is forgotten.
struct StaleRanges {
  struct Range {
    std::uint64_t from, to;
    std::uint32_t stack;  // where the memory was given up, or 0

    std::uint64_t size() const { return to > from ? to - from : 0; }
  };

  // Returns a range that overlaps the given one, or null.
  const Range* find(std::uint64_t from, std::uint64_t to) const {
    const auto* found = std::ranges::find_if(
        ranges, [&](const Range& range) { return range.size() > 0 && from < range.to && to > range.from; });
    return found != ranges.end() ? found : nullptr;
  }

  bool covers(std::uint64_t from, std::uint64_t to) const {
    const Range* range = find(from, to);
    return range != nullptr && range->from <= from && range->to >= to;
  }

  bool empty() const { return find(0, UINT64_MAX) == nullptr; }

  void add(Range added) {
    for (Range& range : ranges) {
      if (range.size() == 0 || range.from > added.to || range.to < added.from) continue;
      added = {std::min(range.from, added.from), std::max(range.to, added.to), range.stack};
      range = {};
    }
    keep(added);
  }

  void remove(std::uint64_t from, std::uint64_t to) {
    Range rest{};
    for (Range& range : ranges) {
      if (range.size() == 0 || from >= range.to || to <= range.from) continue;
      if (range.to > to) rest = {to, range.to, range.stack};
      range.to = from;
    }
    keep(rest);
  }

  std::array<Range, 4> ranges;

 private:
  void keep(const Range& range) {
    Range& shortest = *std::ranges::min_element(ranges, {}, &Range::size);
    if (range.size() > 0 && range.size() >= shortest.size()) shortest = range;
  }
};

}  // namespace rdmasan::shim
