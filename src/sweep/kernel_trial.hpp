#pragma once

#include "analysis/engine/analysis.hpp"
#include "sweep/trial.hpp"

// How a trial of a kernel sweep is read and judged.
namespace rdmasan::sweep {

struct KernelTrial {
  Trial trial;
  std::vector<Site> counted;  // the first and last calls at each site, whether or not one was failed
};

// Takes the events of a guest, and gives its last trial, less what the trials before it had left.
class KernelReplay : public EventSink {
 public:
  void accept(const Event& event) override;
  KernelTrial last_trial() const;

 private:
  Analysis analysis_;
  std::vector<Finding> earlier_findings_;
  std::vector<std::string> earlier_blind_spots_;
  KernelTrial current_;
  Time began_{};
};

// Returns the findings of the trial that the plain run has not. The first is the cause of the others.
std::vector<Finding> compare_in_kernel(const Trial& plain, const Trial& failed, const std::string& reproduce);

}  // namespace rdmasan::sweep
