#pragma once

#include <optional>
#include <set>

#include "base/signals.hpp"
#include "base/subprocess.hpp"
#include "sweep/sweep.hpp"

namespace rdmasan::sweep {

// Runs a program under `rdmasan run`, each time with a fresh peer. Neither of them writes to the terminal.
class ProcessTarget : public Target {
 public:
  // `run_arguments` go to each `rdmasan run`. `peer` is a shell command, or empty.
  ProcessTarget(std::vector<std::string> command, std::vector<std::string> run_arguments, std::string peer);

  std::optional<Trial> run(const std::string& fault, Time timeout) override;
  std::vector<Finding> judge(const Trial& plain, const Trial& trial) const override;
  std::string reproduction(const std::string& fault) const override;
  // Returns the signal that interrupted a run, or 0.
  int signal() const { return signal_; }

 private:
  void start_peer();
  std::optional<bool> wait_for_program(Subprocess& program, Time timeout);
  bool wait_for_listener(Subprocess& server, const std::set<std::string>& before);
  bool pause(int fd);

  std::vector<std::string> command_;
  std::vector<std::string> run_arguments_;
  std::string peer_command_;
  std::optional<Subprocess> peer_;
  // The plain run finds these two out.
  std::optional<bool> peer_is_server_;
  std::optional<bool> never_exits_;
  SignalQueue signals_;
  TemporaryFolder folder_;
  UniqueFd nothing_;
  int signal_ = 0;
};

}  // namespace rdmasan::sweep
