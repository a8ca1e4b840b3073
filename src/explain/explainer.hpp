#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "explain/input/decoding.hpp"
#include "explain/kernel/incidents.hpp"
#include "explain/kernel/recogniser.hpp"
#include "explain/kernel/words.hpp"

namespace rdmasan::explain {

// Kernel log text in, findings out, in bounded memory.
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
  bool recognise(std::size_t lookahead);
  void end_log();

  Origin origin_;
  std::vector<std::string> tests_;  // holds the current test, if there is one
  Words words_;
  Recogniser recogniser_;
  Incidents incidents_;
  std::string skipped_line_;
  std::size_t bytes_left_to_tokenize_ = 0;  // bytes to read closely, although no report is open
  bool has_records_ = false;
  bool saw_log_ = false;
  // The names of inputs, by what is wrong with them.
  std::map<std::string, std::vector<std::string>> without_log_;
  std::map<std::string, std::vector<std::string>> unread_;
};

}  // namespace rdmasan::explain
