#pragma once

#include "analysis/ledger/ledger.hpp"
#include "model/finding.hpp"

namespace rdmasan {

// Names the tests of a test suite that a finding belongs to. A test lasts until the next one begins.
class TestMarkers {
 public:
  void add(const TestBegan& test) { tests_.insert_or_assign(test.began, test.name); }
  void name_tests(Finding& finding, const Ledger& ledger) const;

 private:
  std::map<Time, std::string> tests_;
};

}  // namespace rdmasan
