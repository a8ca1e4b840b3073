#pragma once

#include "analysis/ledger/ledger.hpp"

namespace rdmasan {

// Records how many objects of each kind and owner were alive over time, for the HTML report's charts.
class HistoryRecorder {
 public:
  // Sees an event before the ledger applies it.
  void observe(const Event& event, const Ledger& ledger);
  void add(const Object& object);

  History history(const Ledger& ledger) const;

 private:
  struct Series {
    std::uint64_t live = 0;
    std::vector<std::uint64_t> samples;  // empty until the series has had a live object
  };

  Series& series_of(Resource resource, NameId owner);
  void sample_until(Time now);
  void mark(Time time, std::string text);

  std::unordered_map<NameId, std::array<Series, resource_count>> series_;  // by owner
  History timeline_;  // the times and marks, with no series
  Time next_sample_{};
};

}  // namespace rdmasan
