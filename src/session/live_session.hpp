#pragma once

#include <chrono>
#include <deque>
#include <set>

#include "analysis/engine/analysis.hpp"
#include "model/emitter.hpp"
#include "output/metrics/endpoint.hpp"
#include "output/metrics/metrics.hpp"
#include "session/outputs.hpp"
#include "trace/writer.hpp"

namespace rdmasan {

// The pipeline behind a running collector: events go to the rules and to the trace, and errors are printed
// and saved as they appear, so that a machine that hangs later has lost nothing.
class LiveSession : private EventSink {
 public:
  using Clock = std::chrono::steady_clock;

  LiveSession(Space space, const SessionOptions& session, const ReportOptions& report, Outputs outputs);

  Emitter& emitter() { return emitter_; }
  const Analysis& analysis() const { return analysis_; }
  Clock::time_point origin() const { return origin_; }

  // True a few times a second; then it is time for `tick`.
  bool tick_is_due() const { return Clock::now() >= next_tick_; }
  void tick();
  void save_reports();
  // What holds now, with the known findings marked.
  Report judge() const;

  // Writes the final reports, and returns the exit code.
  int finish(SessionEnd how);

 private:
  void accept(const Event& event) override;
  void flush_traces();
  void print_new_errors(Report& report);

  ReportOptions options_;
  Outputs outputs_;
  std::optional<MetricsEndpoint> endpoint_;
  Metrics metrics_;
  std::deque<trace::Writer> traces_;
  Analysis analysis_;
  Emitter emitter_{*this};
  Clock::time_point origin_ = Clock::now();
  Clock::time_point next_tick_ = origin_;
  Clock::time_point next_judgement_ = origin_;
  std::set<std::string> printed_;
};

}  // namespace rdmasan
