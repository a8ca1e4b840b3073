#pragma once

#include <optional>
#include <set>

#include "base/signals.hpp"
#include "base/subprocess.hpp"
#include "sweep/trial.hpp"

namespace rdmasan::sweep {

// Runs the program under `rdmasan run`, again and again, each time with a fresh peer. Their output is kept
// from the terminal.
class Runner {
 public:
  // `run_arguments` go to each `rdmasan run`. `peer` is a shell command, or empty.
  Runner(std::vector<std::string> command, std::vector<std::string> run_arguments, std::string peer);

  // With no fault, it lists the sites. Nothing if a signal came.
  std::optional<Trial> run(const std::string& fault, Time timeout);

  std::string reproduction(const std::string& fault) const;
  std::string last_output() const;
  int signal() const { return signal_; }

 private:
  void start_peer(std::optional<Subprocess>& peer) const;
  bool wait_for_listener(Subprocess& server, const std::set<std::string>& before);
  bool pause(int fd);

  std::vector<std::string> command_;
  std::vector<std::string> run_arguments_;
  std::string peer_;
  std::optional<bool> peer_is_server_;
  SignalQueue signals_;
  TemporaryFolder folder_;
  UniqueFd nothing_;
  int signal_ = 0;
};

}  // namespace rdmasan::sweep
