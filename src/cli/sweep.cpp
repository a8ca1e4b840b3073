#include "base/failure.hpp"
#include "cli/commands.hpp"
#include "session/outputs.hpp"
#include "sweep/process_target.hpp"

namespace rdmasan::cli {

int run_sweep(const SweepOptions& sweep, const SessionOptions& session, const ReportOptions& options) {
  Outputs outputs(options, stderr, files_of(session));
  sweep::ProcessTarget target(session.command, sweep.run_arguments, sweep.peer);
  std::optional<Report> report = sweep::run(target, {sweep.run_timeout, session.timeout},
                                            [&](Report so_far) { outputs.update(so_far); });
  if (!report) return exit_code::signal_base + target.signal();
  outputs.finish(*report);
  const int code = exit_code_for(*report, options, true);
  return target.signal() != 0 && code != exit_code::findings ? exit_code::signal_base + target.signal()
                                                             : code;
}

}  // namespace rdmasan::cli
