#pragma once

#include "sweep/kernel_trial.hpp"
#include "sweep/sweep.hpp"
#include "sweep/trial_guest.hpp"

namespace rdmasan::sweep {

// Runs a scenario or a command in the lab, with one call of a kernel module failing. Trials share a guest for
// as long as it stays sound.
class LabTarget : public Target {
 public:
  explicit LabTarget(lab::Request request) : request_(std::move(request)) {}

  std::optional<Trial> run(const std::string& fault, Time timeout) override;
  std::vector<Finding> judge(const Trial& plain, const Trial& trial) const override;
  std::string reproduction(const std::string& fault) const override;
  bool start_afresh() override;
  // Returns the signal that interrupted a run, or 0.
  int signal() const { return signal_; }

 private:
  TrialGuest::State wait(Time limit);
  bool boot();
  std::optional<KernelTrial> run_once(const std::string& fault, Time timeout);

  lab::Request request_;
  SignalQueue signals_;
  std::optional<TrialGuest> guest_;
  std::vector<Site> plain_sites_;
  int signal_ = 0;
};

}  // namespace rdmasan::sweep
