#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "explain/incidents.hpp"
#include "explain/input/decoding.hpp"
#include "explain/kernel/diagnosis.hpp"
#include "explain/kernel/reports.hpp"
#include "explain/user/program_log.hpp"

namespace rdmasan::explain {

// The text of kernels' and programs' logs in, findings out, in bounded memory.
class Explainer {
 public:
  explicit Explainer(Origin origin = Origin::pasted) : origin_(origin) {}

  // One whole log, in any encoding and with any damage. `name` is for messages.
  void read(std::string_view name, const Blocks& blocks);
  void read(std::string_view name, std::string_view bytes);

  // One message, as the kernel printed it. True if it belongs to a report or its context.
  bool read_message(std::string_view message);

  // The reports that follow belong to this test of a test suite.
  void begin_test(const std::string& name);

  // What holds if nothing more comes.
  Report report() const;

 private:
  void read_line(std::string_view line);
  bool is_searched_for_prefix(std::string_view line);
  bool recognise(std::size_t lookahead);
  void add_program_diagnoses();
  void end_log();

  Origin origin_;
  std::vector<std::string> tests_;  // holds the current test, if there is one
  Words words_;
  Reports reports_;
  ProgramLog program_log_;
  Incidents incidents_;
  // A wrapped report may have begun on these. The older one has the index `oldest_skipped_`.
  std::array<std::string, 2> skipped_lines_;
  std::size_t oldest_skipped_ = 0;
  std::size_t bytes_left_to_tokenize_ = 0;  // bytes to read closely, although no report is open
  std::size_t lines_searched_ = 0;          // for a kernel's prefix
  bool has_records_ = false;
  bool saw_log_ = false;
  // The names of inputs, by what is wrong with them.
  std::map<std::string, std::vector<std::string>> without_log_;
  std::map<std::string, std::vector<std::string>> unread_;
};

}  // namespace rdmasan::explain
