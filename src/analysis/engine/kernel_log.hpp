#pragma once

#include "analysis/ledger/ledger.hpp"
#include "explain/explainer.hpp"

namespace rdmasan {

// Reads what the kernel printed during a session, and relates its reports to the rules' findings.
class KernelLog {
 public:
  void read(const KernelMessage& message) { explainer_.read_message(message.text); }
  void begin_test(const std::string& name) { explainer_.begin_test(name); }

  // Appends the log's findings to the rules', which must be numbered from 1. One cause gives one error, so a
  // report that one of the rules' findings explains becomes a note beside that finding.
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const;

 private:
  explain::Explainer explainer_{explain::Origin::own_session};
};

}  // namespace rdmasan
