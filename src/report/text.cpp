#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/rdma_core.hpp"
#include "report/formats.hpp"

namespace rdmasan {
namespace {

constexpr std::size_t frames_below_owner = 6;
constexpr std::size_t frames_of_an_effect = 2;
constexpr std::size_t widest_function_column = 44;
constexpr std::size_t widest_file_column = 48;

std::string function_text(const Frame& frame) {
  if (frame.function.empty()) return fmt::format("0x{:x}", frame.offset);
  // The offset is what scripts/faddr2line and addr2line need.
  if (frame.file.empty() && frame.offset != 0)
    return fmt::format("{}+0x{:x}", printable(frame.function), frame.offset);
  return printable(frame.function);
}

// The JSON report has the whole path.
std::string place_text(const Frame& frame) {
  std::string_view file = frame.file;
  if (file.empty()) return "";
  const std::size_t slash =
      file.size() > widest_file_column ? file.find('/', file.size() - widest_file_column) : file.npos;
  if (slash != file.npos) file.remove_prefix(slash);
  return fmt::format("{}{}:{}", slash != file.npos ? "..." : "", printable(file), frame.line);
}

std::string frames_text(const Exhibit& exhibit, std::string_view indent, bool brief) {
  const Stack& stack = exhibit.stack;
  const auto pointed = owner_frame(stack, exhibit.owner);
  const std::size_t first = brief ? pointed.value_or(0) : 0;
  std::size_t end = std::min(stack.size(), pointed.value_or(brief ? 0 : frames_below_owner) +
                                               (brief ? frames_of_an_effect : 1 + frames_below_owner));
  while (end > first + 1 && is_thread_entry(stack[end - 1].function)) --end;

  std::size_t function_width = 0;
  std::size_t module_width = 0;
  for (std::size_t i = first; i < end; ++i) {
    function_width =
        std::max(function_width, std::min(function_text(stack[i]).size(), widest_function_column));
    module_width = std::max(module_width, stack[i].module.size());
  }
  std::string text;
  for (std::size_t i = first; i < end; ++i) {
    const Frame& frame = stack[i];
    const std::string columns = fmt::format("{:{}}  {:{}}  {}", function_text(frame), function_width,
                                            printable(frame.module), module_width, place_text(frame));
    text += fmt::format("{}{} {}\n", indent, i == pointed ? '>' : ' ', trim(columns));
  }
  return text;
}

std::string in_brief(const Finding& finding) {
  std::string text = fmt::format("{}{}\n", finding.caused_by ? "  with it, " : "", headline(finding));
  if (!finding.stacks.empty()) text += frames_text(finding.stacks.front(), "    ", true);
  return text;
}

std::string queues_text(const std::vector<QueueLedger>& queues) {
  constexpr std::string_view row = "  {:<10}{:>7}  {:<16}{:<11}{:<30}{}\n";
  std::string text = "work requests, as posted/completed/flushed/outstanding:\n" +
                     fmt::format(row, "device", "QP", "owner", "state", "sends", "receives");
  for (const QueueLedger& queue : queues) {
    const QueueCounted& counts = queue.counts;
    const auto cell = [](const WorkCounts& work, std::uint64_t outstanding, bool exact) {
      return fmt::format("{}{}/{}/{}/{}", exact ? "" : "~", work.posted, work.completed, work.flushed,
                         outstanding);
    };
    text += fmt::format(row, printable(queue.device), queue.number, printable(queue.owner),
                        queue.destroyed   ? "destroyed"
                        : counts.in_error ? "error"
                                          : "live",
                        cell(counts.sends, counts.outstanding_sends(), counts.sends_exact),
                        cell(counts.receives, counts.outstanding_receives(), counts.receives_exact));
  }
  return text + "  Only signaled sends complete. ~ marks counts that may lack a call or two.\n\n";
}

std::string summary(const Report& report) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    if (const std::size_t count = report.count(severity))
      counts.push_back(counted(count, to_string(severity)));
  }
  const Verdict verdict = report.verdict();
  if (verdict != Verdict::findings) {
    counts.insert(counts.begin(),
                  verdict == Verdict::clean ? "clean" : fmt::format("no verdict ({})", to_string(verdict)));
  }
  const Observed& seen = report.observed;
  const bool is_of_a_log = report.kernel.empty() && seen.created + seen.preexisting + seen.lost_events == 0;
  if (is_of_a_log) return fmt::format("rdmasan: {}\n", join(counts, ", "));
  return fmt::format("rdmasan: {}; {} created{}, {} released, {} lost\n", join(counts, ", "),
                     counted(seen.created, "object"),
                     seen.preexisting > 0 ? fmt::format(" and {} already there", seen.preexisting) : "",
                     seen.destroyed,
                     seen.lost_events == 0 ? "no events" : counted(seen.lost_events, "event"));
}

}  // namespace

std::string headline(const Finding& finding) {
  return fmt::format("{}[{}]: {}", to_string(finding.severity), finding.rule, printable(finding.message));
}

std::string story(const Finding& finding) {
  std::string text = headline(finding) + '\n';
  for (const std::string& line : finding.explanation) text += fmt::format("  {}\n", printable(line));
  for (const Exhibit& exhibit : finding.stacks) {
    text += fmt::format("  {}{}\n", printable(exhibit.caption), exhibit.stack.empty() ? "" : ":");
    text += frames_text(exhibit, "  ", false);
  }
  if (!finding.hint.empty()) text += fmt::format("  hint: {}\n", printable(finding.hint));
  return text;
}

std::string text_report(const Report& report) {
  std::string text;
  for (const Finding& finding : report.findings) {
    if (finding.suppressed) continue;
    if (!finding.caused_by && !text.empty()) text += '\n';
    text += finding.caused_by || (finding.severity == Severity::note && finding.hint.empty())
                ? in_brief(finding)
                : story(finding);
  }
  if (!text.empty()) text += '\n';
  if (report.verbose && !report.queues.empty()) text += queues_text(report.queues);
  for (const std::string& what : report.observed.unchecked) {
    const auto& reasons = report.incomplete_reasons;
    if (std::none_of(reasons.begin(), reasons.end(),
                     [&](const std::string& r) { return r.ends_with(what); })) {
      text += fmt::format("rdmasan: unchecked: {}\n", printable(what));
    }
  }
  for (const std::string& reason : report.incomplete_reasons)
    text += fmt::format("rdmasan: incomplete: {}\n", printable(reason));
  if (report.not_observed)
    text += fmt::format("rdmasan: not observed: {}\n", printable(*report.not_observed));
  return text + summary(report);
}

}  // namespace rdmasan
