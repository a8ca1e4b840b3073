#pragma once

#include <deque>

#include "analysis/ledger/ledger.hpp"

namespace rdmasan {

// How many objects of each kind and owner were alive over time, and which are now.
class HistoryRecorder {
 public:
  // Before the ledger has applied the event.
  void observe(const Event& event, const Ledger& ledger);
  void add(const Object& object);

  History history(const Ledger& ledger) const;

 private:
  struct Series {
    std::uint64_t live = 0;
    std::vector<std::uint64_t> samples;  // the latest; it was 0 before them
  };

  Series& series_of(Resource resource, NameId owner);
  void sample_until(Time now);
  void mark(Time time, std::string text);

  std::deque<std::array<Series, resource_count>> series_;
  std::unordered_map<NameId, std::size_t> places_;  // in `series_`
  History frame_;                                   // all but the series
  Time next_sample_{};
};

// All of them, or the oldest of each site if there are too many for a table.
std::vector<LiveObject> list_alive(const Ledger& ledger);

}  // namespace rdmasan
