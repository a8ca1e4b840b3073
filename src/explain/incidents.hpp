#pragma once

#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "explain/causes.hpp"
#include "model/report.hpp"

namespace rdmasan::explain {

// Groups repeats, puts each report under its cause, and joins those that one removal of a device sets off.
class Incidents {
 public:
  void add(Diagnosis diagnosis);
  // What follows is from another log, or another boot.
  void end_log();
  void conclude(Report& report) const;

 private:
  struct Group {
    Finding finding;
    std::uint64_t copies = 0;  // of records that were pasted before
    std::string doubt;
    bool has_every_size = true;
    bool has_recovered = false;
    std::vector<std::string> lines;  // a few that differ in more than their numbers

    void quote(const std::string& line);
  };

  void end_incident();
  std::optional<std::size_t> group(Diagnosis diagnosis);

  std::vector<Group> groups_;
  std::map<std::string, std::size_t> by_key_;
  std::map<std::pair<const RuleEntry*, Severity>, std::size_t> group_counts_;
  std::unordered_set<std::size_t> identities_;
  std::vector<Diagnosis> leftovers_;  // of the removal that is under way
  Causes causes_;
  std::uint64_t left_out_ = 0;
};

}  // namespace rdmasan::explain
