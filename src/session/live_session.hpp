#pragma once

#include <deque>
#include <set>

#include "analysis/engine/analysis.hpp"
#include "base/signals.hpp"
#include "model/emitter.hpp"
#include "output/metrics/endpoint.hpp"
#include "output/metrics/metrics.hpp"
#include "session/outputs.hpp"
#include "trace/rotating_writer.hpp"

namespace rdmasan {

// It asks a running session for its holdings. `run` passes SIGUSR1 and SIGUSR2 on to its program.
inline int holdings_signal() { return SIGRTMIN; }

// All that `run` and `watch` share: the signals, the timeout, and the way from a collector to the rules and
// the trace. Errors are printed and saved as they appear, so that nothing is lost if the machine hangs later.
class LiveSession : private EventSink {
 public:
  using Clock = std::chrono::steady_clock;

  LiveSession(Space space, const SessionOptions& options, Outputs& outputs,
              std::initializer_list<int> signals);

  Emitter& emitter() { return emitter_; }
  const Ledger& ledger() const { return analysis_.ledger(); }
  const Coverage& coverage() const { return analysis_.coverage(); }
  const std::vector<std::string>& command() const { return options_.command; }
  Clock::time_point origin() const { return origin_; }
  // The session's time advances only when the collector is polled.
  Time now() const { return emitter_.now(); }

  void restart_timeout() { timeout_began_ = now(); }
  bool timed_out() const { return options_.timeout && now() - timeout_began_ >= *options_.timeout; }

  // Sleeps for a moment, or until a signal arrives or one of the descriptors is readable.
  void wait(int collector_fd = -1, int command_fd = -1) const;
  // The session itself answers `holdings_signal`, at its next tick.
  std::optional<CaughtSignal> take_signal();

  bool tick_is_due() const { return Clock::now() >= next_tick_; }
  // Flushes the trace, publishes the metrics, and prints the errors that are new.
  void tick();
  void flush_traces();
  // Brings the trace to the disk and prints the new errors at once, because the machine may be about to
  // crash.
  void checkpoint();
  void save_reports() { outputs_.update(report()); }
  // Returns the findings so far, with the known ones marked as suppressed.
  Report judge() const;
  // Writes the final report to the outputs, and returns it.
  Report finish(SessionEnd how);

 private:
  void accept(const Event& event) override;
  Report report() const;
  void show_holdings();
  void print_new_errors(const Report& report);

  SignalQueue signals_;  // comes before the endpoint, so that the server's threads block these signals too
  const SessionOptions& options_;
  Outputs& outputs_;
  std::optional<MetricsEndpoint> endpoint_;
  Metrics metrics_;
  std::deque<trace::RotatingWriter> traces_;
  Analysis analysis_;
  Emitter emitter_{*this};
  Clock::time_point origin_ = Clock::now();
  Clock::time_point next_tick_ = origin_;
  Clock::time_point next_judgement_ = origin_;
  Time timeout_began_{};
  bool owes_holdings_ = false;
  std::set<std::string> printed_;
};

}  // namespace rdmasan
