#include "session/outputs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/subprocess.hpp"
#include "session/file_patterns.hpp"
#include "symbols/debuginfod.hpp"
#include "trace/reader.hpp"

namespace rdmasan {
namespace {

// One output that fails must not keep the others from being written, so its failure is kept for later.
void attempt(std::exception_ptr& first_failure, const auto& action) {
  try {
    action();
  } catch (const Failure&) {
    if (!first_failure) first_failure = std::current_exception();
  }
}

bool wants_colour(std::FILE* stream) {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return ::isatty(::fileno(stream)) != 0 && (refusal == nullptr || *refusal == '\0') &&
         (terminal == nullptr || terminal != std::string_view("dumb"));
}

void print(std::FILE* stream, const Format& format, const Report& report, Style style) {
  style.colour = wants_colour(stream);
  style.worst_last = true;
  std::fflush(stream);
  if (!write_all(::fileno(stream), format.render(report, style)))
    throw system_failure("cannot print the report", "use --report FILE");
}

constexpr Format suppressions_format{
    .render = [](const Report& report, const Style&) { return generate_suppressions(report); }};

}  // namespace

int exit_code_for(const Report& report, const ReportOptions& options, bool command_status) {
  const auto fails = [&](const Finding& finding) { return options.style.fails(finding); };
  if (std::ranges::any_of(report.findings, fails)) return exit_code::findings;
  if (command_status && report.timed_out) return exit_code::timed_out;
  if (command_status && report.command_end) {
    const ExitStatus status{report.command_end->code, report.command_end->signal};
    if (!status.ok()) return status.as_shell_code();
  }
  return options.style.lacks_verdict(report) ? exit_code::no_verdict : exit_code::ok;
}

Outputs::Outputs(const ReportOptions& options, std::FILE* text_stream, NamedFiles files)
    : targets_(claim(options, std::move(files))),
      text_stream_(options.quiet ? nullptr : text_stream),
      style_(options.style),
      known_(options.suppressions, options.baselines) {
  for (const Target& target : targets_) {
    if (!target.file && (text_stream_ == stdout || target.format->name == "text")) text_stream_ = nullptr;
  }
}

std::vector<Outputs::Target> Outputs::claim(const ReportOptions& options, NamedFiles files) {
  std::vector<Target> targets;
  targets.reserve(options.reports.size() + 1);
  for (const std::string& request : options.reports) targets.push_back(parse(request));
  if (const std::string& file = options.generated_suppressions; !file.empty())
    targets.push_back({&suppressions_format, file == "-" ? fs::path() : expand_pattern(file)});

  for (const fs::path& path : options.suppressions) files.inputs.push_back({path, "the suppression file"});
  for (const fs::path& path : options.baselines) files.inputs.push_back({path, "the baseline"});
  for (const Target& target : targets) {
    if (target.path.empty()) continue;
    files.outputs.push_back(
        {target.path, target.format == &suppressions_format ? "the new suppression file" : "the report"});
    std::error_code ignored;
    if (fs::is_regular_file(target.path, ignored) && ::access(target.path.c_str(), R_OK) == 0 &&
        trace::is_trace(target.path))
      files.inputs.push_back({target.path, "the trace"});
  }
  refuse_overwrites(files);

  const Report unfinished{
      .incomplete_reasons = {
          "rdmasan has not finished: it is still running, was stopped, or could not start"}};
  std::exception_ptr failure;
  for (Target& target : targets) {
    if (target.path.empty()) continue;
    attempt(failure, [&] {
      OutputFile& file = target.file.emplace(target.path);
      // A generated suppression file holds no verdict, so the old one may stay until the new one is ready.
      if (!file.is_stream() && target.format != &suppressions_format)
        file.overwrite(target.format->render(unfinished, options.style));
    });
  }
  if (failure) std::rethrow_exception(failure);
  return targets;
}

Outputs::Target Outputs::parse(const std::string& request) {
  const auto& formats = all_formats;
  std::string_view file = request;
  auto format = std::ranges::find_if(
      formats, [&](const Format& f) { return file.starts_with(std::string(f.name) + ':'); });
  if (format != formats.end()) {
    file.remove_prefix(format->name.size() + 1);
  } else if (file == "-" || file.ends_with(".log") || file.ends_with(".text")) {
    format = formats.begin();
  } else {
    format = std::ranges::find_if(formats, [&](const Format& f) {
      return file.ends_with(f.extension) || file.ends_with(std::string(f.extension) + ".json");
    });
  }
  const std::size_t colon = request.find(':');
  const bool unknown_prefix =
      file == request && colon != std::string::npos &&
      std::all_of(file.begin(), file.begin() + colon, [](char c) { return c >= 'a' && c <= 'z'; });
  if (format == formats.end() || file.empty() || unknown_prefix) {
    std::string known;
    for (const Format& f : formats) known += fmt::format(", {} ({})", f.name, f.extension);
    throw Failure(fmt::format("--report {} names no known format and file", request),
                  "write FORMAT:FILE, or use the extension of one of: " + known.substr(2), exit_code::usage);
  }
  return {&*format, file == "-" ? fs::path() : expand_pattern(file)};
}

void Outputs::update(Report report) {
  mark_known(report);
  std::exception_ptr ignored;  // the disk may have room again by the end
  for (Target& target : targets_) {
    if (target.file && !target.file->is_stream())
      attempt(ignored, [&] { target.file->write(target.format->render(report, style_)); });
  }
}

void Outputs::finish(Report& report) {
  fetch_missing_symbols(report);
  mark_known(report);
  std::exception_ptr failure;
  // The files are written first, in case printing blocks on a pipe.
  for (Target& target : targets_) {
    if (target.file) attempt(failure, [&] { target.file->write(target.format->render(report, style_)); });
  }
  if (text_stream_ != nullptr) attempt(failure, [&] { print(text_stream_, all_formats[0], report, style_); });
  for (const Target& target : targets_) {
    if (!target.file) attempt(failure, [&] { print(stdout, *target.format, report, style_); });
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace rdmasan
