#include "explain/kernel/reports.hpp"

#include <algorithm>

namespace rdmasan::explain {
namespace {

constexpr std::size_t max_waiting = 256;
constexpr std::uint64_t longest_wait = 8192;  // words of other callers, after which a report has ended
constexpr std::size_t max_held_back = 1024;

}  // namespace

bool Reports::read(Words& words, std::size_t lookahead) {
  bool belonged = false;
  while (words.size() > lookahead) {
    if (words.at(0).caller != caller_) switch_to(words);
    belonged |= current_.step(words);
  }
  if (current_.has_records()) collect(current_);
  for (auto waiting = waiting_.begin(); waiting != waiting_.end();) {
    const auto other = waiting++;
    if (words.position() - other->second.since > longest_wait) retire(other);
  }
  return belonged;
}

void Reports::switch_to(const Words& words) {
  collect(current_);
  if (waiting_.size() == max_waiting)
    retire(std::ranges::min_element(waiting_, {}, [](const auto& entry) { return entry.second.since; }));
  if (current_.first_open()) waiting_.emplace(caller_, Waiting{std::move(current_), words.position()});
  caller_ = words.at(0).caller;
  auto known = waiting_.find(caller_);
  // The CPU that notices a stall has the stalled one print its own stack.
  if (known == waiting_.end() && words[0] == "NMI" && words[1] == "backtrace")
    known = std::ranges::find_if(
        waiting_, [](const auto& entry) { return entry.second.recogniser.is_open(Kind::stall); });
  current_ = known == waiting_.end() ? Recogniser() : std::move(waiting_.extract(known).mapped().recogniser);
}

void Reports::retire(std::map<std::uint64_t, Waiting>::iterator waiting) {
  waiting->second.recogniser.close();
  collect(waiting->second.recogniser);
  waiting_.erase(waiting);
}

void Reports::finish() {
  while (!waiting_.empty()) retire(waiting_.begin());
  current_.close();
  collect(current_);
}

void Reports::collect(Recogniser& recogniser) {
  for (Record& record : recogniser.take_records()) {
    const auto place = std::ranges::upper_bound(complete_, record.position, {}, &Record::position);
    complete_.insert(place, std::move(record));
  }
}

std::vector<Record> Reports::take_records() {
  if (complete_.empty()) return {};
  std::uint64_t first_open = current_.first_open().value_or(UINT64_MAX);
  for (const auto& [caller, waiting] : waiting_)
    first_open = std::min(first_open, waiting.recogniser.first_open().value_or(UINT64_MAX));
  if (complete_.size() > max_held_back) first_open = UINT64_MAX;

  const auto end = std::ranges::upper_bound(complete_, first_open, {}, &Record::position);
  std::vector<Record> records;
  for (auto record = complete_.begin(); record != end; ++record) {
    if (record->kind == Kind::removal || record->kind == Kind::boot) removal_ = record->removal;
    record->removal = removal_;
    if (record->kind != Kind::removal) records.push_back(std::move(*record));
  }
  complete_.erase(complete_.begin(), end);
  return records;
}

}  // namespace rdmasan::explain
