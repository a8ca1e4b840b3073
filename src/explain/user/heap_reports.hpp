#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "explain/input/marks.hpp"
#include "model/stack.hpp"

namespace rdmasan::explain {

// One record of a heap checker's list of leaks.
struct HeapLeak {
  std::string_view checker;
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 1;
  bool is_certain = true;  // false: "possibly lost"
  Stack stack;
};

// Reads the leaks of LeakSanitizer and Valgrind. The ranks of a job may print theirs at the same time.
class HeapReports {
 public:
  // The line must be in plain characters. True if it was part of a record.
  bool read(std::string_view line);
  void finish();

  bool is_inside_record() const { return !open_.empty() || !unfinished_.empty(); }
  std::vector<HeapLeak> take_leaks() { return std::exchange(leaks_, {}); }

 private:
  struct Open {
    HeapLeak leak;
    std::size_t idle_lines = 0;
  };

  bool read_whole(std::string_view line);
  void close(const std::string& process);

  std::map<std::string, Open> open_;  // by the tag that a process's lines have
  std::string unfinished_;            // the last line, if a mailer may have moved its end to the next
  std::vector<HeapLeak> leaks_;
};

void add_heap_report_marks(Marks& marks);

}  // namespace rdmasan::explain
