#pragma once

#include <map>
#include <vector>

#include "explain/kernel/recogniser.hpp"

namespace rdmasan::explain {

// Finds the records in a kernel's log. Where lines name the task or CPU that printed them, each of those is
// read by itself, so that reports which were printed at the same time stay apart.
class Reports {
 public:
  // Reads until only `lookahead` words are left. True if any belonged to a report or its context.
  bool read(Words& words, std::size_t lookahead);
  // Ends the open records.
  void finish();

  bool is_inside_report() const { return current_.first_open() || !waiting_.empty(); }
  // Returns the records that are complete, in the order in which they began.
  std::vector<Record> take_records();

 private:
  struct Waiting {
    Recogniser recogniser;
    std::uint64_t since = 0;  // the position at which another caller took over
  };

  void switch_to(const Words& words);
  void retire(std::map<std::uint64_t, Waiting>::iterator waiting);
  void collect(Recogniser& recogniser);

  Recogniser current_;
  std::uint64_t caller_ = 0;
  std::map<std::uint64_t, Waiting> waiting_;  // the other callers that are inside a report
  std::vector<Record> complete_;
  std::optional<Removal> removal_;
};

}  // namespace rdmasan::explain
