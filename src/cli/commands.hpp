#pragma once

#include "lab/lab.hpp"
#include "session/run.hpp"
#include "session/watch.hpp"

// There is one function for each command, and it returns the exit code.
namespace rdmasan::cli {

struct SweepOptions {
  std::string peer;
  std::optional<Time> run_timeout;
  std::vector<std::string> run_arguments;
};

int run(const RunOptions& run, const SessionOptions& session, const ReportOptions& report);
int run_sweep(const SweepOptions& sweep, const SessionOptions& session, const ReportOptions& report);
int watch(const WatchOptions& watch, const SessionOptions& session, const ReportOptions& report);
int report(const std::vector<fs::path>& traces, const std::optional<std::string>& since,
           const ReportOptions& options);
int explain_logs(std::vector<fs::path> logs, const ReportOptions& options);
int run_lab(const lab::Request& request, const std::string& trace, const ReportOptions& options);
int describe_rules(const std::string& id);
int doctor();

}  // namespace rdmasan::cli
