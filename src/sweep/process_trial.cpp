#include "sweep/process_trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "analysis/rules/user/crash.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "model/releases.hpp"
#include "model/rules.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan::sweep {
namespace {

// glibc begins a line with one of these when it aborts over corrupt memory.
constexpr auto heap_complaints = std::to_array<std::string_view>(
    {"double free or corruption", "free(): ", "malloc(): ", "realloc(): ", "munmap_chunk(): ",
     "malloc_consolidate(): ", "corrupted size vs.", "corrupted double-linked list", "*** stack smashing",
     "*** buffer overflow"});

std::string corruption_line(std::string_view output, const ProcessEnded& end) {
  const bool may_have_aborted = end.how == ProcessEnd::killed && (end.signal == SIGABRT || end.signal == 0);
  for (const std::string_view line : split(output, '\n')) {
    const auto begins_line = [&](std::string_view mark) { return line.starts_with(mark); };
    const bool is_sanitizers = line.find("==ERROR: AddressSanitizer") != std::string_view::npos ||
                               line.find("==ERROR: ThreadSanitizer") != std::string_view::npos;
    if (is_sanitizers || (may_have_aborted && std::ranges::any_of(heap_complaints, begins_line)))
      return std::string(trim(line));
  }
  return "";
}

bool is_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

bool has_carried_on(const Trial& trial) {
  return trial.end && trial.end->how != ProcessEnd::killed && trial.end->code == 0;
}

// The C library aborts for an assertion, because it is asked to, or because it has found memory corrupt.
bool libc_aborted_by_itself(const Stack& stack) {
  const auto caller =
      std::ranges::find_if(stack, [](const Frame& f) { return !f.module.starts_with("libc.so"); });
  if (caller == stack.begin()) return false;
  const std::string& entry = std::prev(caller)->function;
  const auto deliberate = {"abort", "assert", "raise", "gsignal", "kill"};
  return !entry.empty() && std::ranges::none_of(deliberate, [&](const char* word) {
    return entry.find(word) != std::string::npos;
  });
}

// Stored baselines know a crash by the code whose call failed, so that code is the owner wherever it crashed.
Finding crash_finding(int signal, const Stack& stack, const std::string& owner) {
  Finding crash = describe_crash(signal, stack);
  crash.severity = Severity::error;
  crash.owner = owner;
  if (stack.empty()) crash.message = fmt::format("{} died of {}", owner, signal_text(signal));
  crash.hint = "it probably does not check that call's result";
  return crash;
}

std::optional<Finding> crash_in(const Trial& trial, const std::string& owner) {
  if (const auto& end = trial.end; end && !has_carried_on(trial)) {
    const std::string corruption = corruption_line(trial.output, *end);
    if (!corruption.empty() || (end->signal == SIGABRT && libc_aborted_by_itself(trial.crash))) {
      Finding crash = crash_finding(end->signal, trial.crash, owner);
      crash.message = owner + " was stopped for misusing memory";
      if (!corruption.empty()) crash.explanation.push_back("it printed: " + corruption);
      crash.hint = "the error path probably frees or uses memory that it has freed already, or never had";
      return crash;
    }
    if (is_fault(end->signal)) return crash_finding(end->signal, trial.crash, owner);
  }
  // Another process may be the one that cannot cope, such as the parent of a worker.
  for (const Finding& finding : trial.report.findings) {
    const Detail* signal = finding.rule == &crash_rule ? find_detail(finding, "signal") : nullptr;
    const int number = signal != nullptr ? static_cast<int>(std::get<std::int64_t>(*signal)) : 0;
    if (is_fault(number)) return crash_finding(number, finding.stacks.front().stack, owner);
  }
  const CommandEnded command = trial.report.command_end.value_or(CommandEnded{});
  if (command.signal != 0 && command.signal != SIGABRT) return crash_finding(command.signal, {}, owner);
  // A shell passes on the signal of a crash that the shim could not record, such as a stack overflow.
  const int passed_on = command.code - exit_code::signal_base;
  if (has_unknown_death(trial) && is_fault(passed_on)) return crash_finding(passed_on, {}, owner);
  return std::nullopt;
}

// Returns a finding if the program crashed, hung or gave up.
std::optional<Finding> bad_ending(const Trial& trial, const Site& site, const std::string& owner) {
  if (auto crash = crash_in(trial, owner)) return crash;
  if (!trial.end || trial.report.timed_out) {
    return Finding{
        .rule = &hang_rule,
        .severity = Severity::warning,
        .owner = owner,
        .message = fmt::format("{} had not ended after {}", trial.end ? "the command" : owner,
                               duration_text(trial.duration)),
        .hint = "look for a wait that the error path does not end, unless it rightly waits for its peer"};
  }
  if (has_carried_on(trial)) return std::nullopt;
  const ProcessEnded& end = *trial.end;
  const std::string how = end.how != ProcessEnd::killed ? fmt::format("exits with {}", end.code)
                          : end.signal == SIGABRT       ? "aborts"
                                                        : "is killed";
  return Finding{.rule = &error_exit_rule,
                 .severity = Severity::note,
                 .owner = owner,
                 .message = fmt::format("with --fail {}, {} {}, leaving {} to the kernel", site.fault, owner,
                                        how, counted(trial.objects_left, "object"))};
}

}  // namespace

bool has_unknown_death(const Trial& trial) {
  return trial.end && trial.end->how == ProcessEnd::killed && trial.end->signal == 0;
}

bool has_crashed(const Trial& trial) { return crash_in(trial, "").has_value(); }

std::vector<Finding> compare(const Trial& plain, const Trial& failed, const Site& site,
                             const std::string& reproduce) {
  const std::string owner(user_owner(site.stack, Resource::unknown));
  std::optional<Finding> ending = bad_ending(failed, site, owner);
  std::vector<Finding> findings = new_findings(plain.report.findings, failed.report.findings);
  if (!has_carried_on(failed))
    std::erase_if(findings, [](const Finding& f) { return f.rule->is_about_leftovers; });
  // A failed call often leaves a send with no answer, and a program that waits for that gets `hang`.
  std::erase_if(findings, [](const Finding& f) { return f.rule == &stalled_qp_rule; });
  for (Finding& finding : findings) {
    if (finding.rule != &leak_rule) continue;
    finding.severity_in_v1.reset();
    if (finding.severity == Severity::note)
      finding.explanation = {"it was still alive at exit, unlike in the plain run"};
    if (finding.severity != Severity::error) {
      finding.hint = fmt::format(
          "the path that handles that failure does not call {}",
          user_release_of(finding.resource, finding.stacks.empty() ? Stack() : finding.stacks.front().stack));
    }
    finding.severity = Severity::error;
  }
  // These stay warnings, because a server may mean to release them after a timeout of its own.
  if (has_carried_on(failed))
    std::ranges::move(new_findings(plain.held, failed.held), std::back_inserter(findings));
  const auto is_error = [](const Finding& finding) { return finding.severity == Severity::error; };
  if (ending && (has_carried_on(failed) || std::ranges::none_of(findings, is_error)))
    findings.push_back(std::move(*ending));

  attribute(findings, site, owner, reproduce);
  return findings;
}

}  // namespace rdmasan::sweep
