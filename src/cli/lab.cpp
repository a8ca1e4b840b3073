#include "base/failure.hpp"
#include "cli/commands.hpp"
#include "session/file_patterns.hpp"
#include "session/judge_guest.hpp"
#include "session/outputs.hpp"
#include "trace/writer.hpp"

namespace rdmasan::cli {

int run_lab(const lab::Request& request, const std::string& trace, const ReportOptions& options) {
  const bool is_scenario = request.command.empty() && !(request.scenario.empty() && request.bug.empty());
  if (!is_scenario && (!trace.empty() || !request.watch_arguments.empty())) {
    throw Failure("--trace and the options of `watch` apply only to a scenario",
                  "give them to the rdmasan inside: rdmasan lab -- rdmasan watch OPTIONS -- COMMAND",
                  exit_code::usage);
  }
  NamedFiles files = files_of({.command = request.command, .trace = trace});
  for (const fs::path& module : request.modules) files.inputs.push_back({module, "the module"});
  if (!request.console_log.empty()) files.outputs.push_back({request.console_log, "the console log"});
  Outputs outputs(options, stderr, std::move(files));
  const fs::path trace_path = expand_pattern(trace);
  std::optional<trace::Writer> claim;
  if (!trace.empty()) claim.emplace(trace_path);

  const lab::Outcome outcome = lab::run(request);
  const bool ended_well = outcome.ending == lab::Ending::exited && outcome.crash.empty();
  // A command's own rdmasan has reported already. So has a scenario's `watch`, if it could not start.
  const bool watch_failed =
      outcome.exit_code == exit_code::usage || outcome.exit_code == exit_code::own_failure;
  if (ended_well && (is_scenario ? watch_failed : !outputs.has_targets())) return outcome.exit_code;

  if (!trace.empty() && !outcome.traces.empty()) {
    fs::copy_file(outcome.traces.front(), trace_path, fs::copy_options::overwrite_existing);
  }
  Report report = judge_guest(outcome, is_scenario);
  outputs.finish(report);
  if (ended_well && !is_scenario) return outcome.exit_code;
  const int code = exit_code_for(report, options, true);
  return outcome.ending == lab::Ending::interrupted && code != exit_code::findings ? outcome.exit_code : code;
}

}  // namespace rdmasan::cli
