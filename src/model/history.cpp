#include "model/history.hpp"

#include <algorithm>
#include <utility>

namespace rdmasan {

void merge(History& history, const History& other) {
  if (other.samples == 0) return;
  if (history.samples == 0) {
    history = other;
    return;
  }
  const Time from = std::min(history.time_of(0), other.time_of(0)).time_since_epoch();
  const Time to =
      std::max(history.time_of(history.samples - 1), other.time_of(other.samples - 1)).time_since_epoch();
  History sum{.began = std::min(history.began, other.began), .step = std::max(history.step, other.step)};
  while ((to - from) / sum.step + 2 >= std::int64_t{History::max_samples}) sum.step *= 2;
  sum.first = from / sum.step;
  sum.samples = (to + sum.step - Time(1)) / sum.step - sum.first + 1;
  for (const History* part : {&std::as_const(history), &other}) {
    for (const auto& [key, counts] : part->series) {
      std::vector<std::uint64_t>& total = sum.series.try_emplace(key, sum.samples).first->second;
      for (std::size_t i = 0; i < sum.samples; ++i) {
        const std::int64_t at = (sum.time_of(i) - part->time_of(0)) / part->step;
        if (at >= 0) total[i] += counts[std::min<std::size_t>(at, counts.size() - 1)];
      }
    }
    const std::size_t marks = std::min(part->marks.size(), History::max_marks - sum.marks.size());
    sum.marks.insert(sum.marks.end(), part->marks.begin(),
                     part->marks.begin() + static_cast<std::ptrdiff_t>(marks));
  }
  history = std::move(sum);
}

}  // namespace rdmasan
