#pragma once

#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "explain/kernel/diagnosis.hpp"
#include "model/report.hpp"

namespace rdmasan::explain {

// Groups repeats, and joins the reports that one removal of a device sets off.
class Incidents {
 public:
  void add(Diagnosis diagnosis);
  // What follows is from another log.
  void end_incident();
  void conclude(Report& report) const;

 private:
  struct Group {
    Finding finding;
    std::uint64_t copies = 0;  // of records that were pasted before
    std::string doubt;
    bool has_every_size = true;
  };

  std::optional<std::size_t> group(Diagnosis diagnosis);

  std::vector<Group> groups_;
  std::map<std::string, std::size_t> by_key_;
  std::map<std::pair<const RuleEntry*, Severity>, std::size_t> group_counts_;
  std::unordered_set<std::size_t> identities_;
  std::vector<Diagnosis> leftovers_;  // of the removal that is under way
  std::uint64_t left_out_ = 0;
};

}  // namespace rdmasan::explain
