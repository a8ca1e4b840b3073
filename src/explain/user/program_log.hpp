#pragma once

#include <string>
#include <utility>
#include <vector>

#include "explain/diagnosis.hpp"
#include "explain/user/failed_verbs.hpp"
#include "explain/user/heap_reports.hpp"

namespace rdmasan::explain {

// Reads what programs print: failed verbs, and the leaks that heap checkers list.
class ProgramLog {
 public:
  // It must be given each line that has one of its marks, and each line while it awaits more.
  void read(std::string_view raw_line);
  bool awaits_more() const { return !message_.empty() || heap_.is_inside_record(); }
  void finish();

  std::vector<Diagnosis> take_diagnoses() { return std::exchange(diagnoses_, {}); }

 private:
  void read_plain(std::string_view line);
  bool is_continued_by(std::string_view line) const;
  void end_message();
  void add_leaks();

  std::string message_;  // a line that a mailer may have wrapped, with its rest so far
  std::optional<FailedVerb> failed_;
  std::size_t failure_length_ = 0;  // the part of the message that says so
  std::size_t message_lines_ = 0;
  std::size_t last_width_ = 0;
  HeapReports heap_;
  std::vector<Diagnosis> diagnoses_;
};

void add_program_marks(Marks& marks);

}  // namespace rdmasan::explain
