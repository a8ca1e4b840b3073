#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "model/kernel_names.hpp"
#include "model/python.hpp"
#include "model/rules.hpp"
#include "output/formats/formats.hpp"

namespace rdmasan {
namespace {

constexpr std::size_t frames_below_owner = 6;
constexpr std::size_t frames_of_an_effect = 2;
constexpr std::size_t max_function_width = 44;
constexpr std::size_t max_file_width = 48;
constexpr std::size_t max_brief_notes = 3;  // a terminal shows at most this many notes of each rule
constexpr std::string_view bold = "1";

std::string_view colour_of(Severity severity) {
  return severity == Severity::error ? "1;31" : severity == Severity::warning ? "1;33" : "1;36";
}

std::string painted(std::string_view text, std::string_view code, bool colour) {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

std::string function_text(const Frame& frame) {
  if (frame.function.empty()) return fmt::format("0x{:x}", frame.offset);
  // The offset is what scripts/faddr2line and addr2line need.
  if (frame.file.empty() && frame.offset != 0)
    return fmt::format("{}+0x{:x}", printable(frame.function), frame.offset);
  return printable(frame.function);
}

// A long path is shortened here. The JSON report has the whole of it.
std::string place_text(const Frame& frame) {
  std::string_view file = frame.file;
  if (file.empty()) return "";
  const std::size_t slash =
      file.size() > max_file_width ? file.find('/', file.size() - max_file_width) : file.npos;
  if (slash != file.npos) file.remove_prefix(slash);
  return fmt::format("{}{}:{}", slash != file.npos ? "..." : "", printable(file), frame.line);
}

std::string frames_text(const LabelledStack& labelled, std::string_view indent, bool brief, bool colour) {
  const Stack& stack = labelled.stack;
  const auto pointed = owner_frame(stack, labelled.owner);
  const std::size_t first = brief ? pointed.value_or(0) : 0;
  std::size_t end = std::min(stack.size(), pointed.value_or(brief ? 0 : frames_below_owner) +
                                               (brief ? frames_of_an_effect : 1 + frames_below_owner));
  while (end > first + 1 && is_thread_entry(stack[end - 1].function)) --end;
  end = std::min(end, std::max(without_interpreter(stack).size(), pointed.value_or(0) + 1));
  // The line of a script is shown however many frames of a library lie before it.
  const std::size_t script = std::ranges::find_if(stack, is_script_frame) - stack.begin();
  if (!brief && script < stack.size()) end = std::max(end, script + 1);

  std::size_t function_width = 0;
  std::size_t module_width = 0;
  for (std::size_t i = first; i < end; ++i) {
    function_width = std::max(function_width, std::min(function_text(stack[i]).size(), max_function_width));
    module_width = std::max(module_width, stack[i].module.size());
  }
  std::string text;
  for (std::size_t i = first; i < end; ++i) {
    const Frame& frame = stack[i];
    const std::string columns = fmt::format("{:{}}  {:{}}  {}", function_text(frame), function_width,
                                            printable(frame.module), module_width, place_text(frame));
    text += fmt::format("{}{} {}\n", indent, i == pointed ? '>' : ' ',
                        painted(trim(columns), bold, colour && i == pointed));
  }
  return text;
}

std::string in_brief(const Finding& finding, bool is_effect, bool colour) {
  std::string text = fmt::format("{}{}\n", is_effect ? "  with it, " : "", headline(finding, colour));
  if (!finding.stacks.empty()) text += frames_text(finding.stacks.front(), "    ", true, colour);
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
    text += fmt::format(row, printable(queue.device), queue.number, printable(queue.owner), queue.state(),
                        cell(counts.sends, counts.outstanding_sends(), counts.sends_exact),
                        cell(counts.receives, counts.outstanding_receives(), counts.receives_exact));
  }
  return text + "  Only signaled sends complete. ~ marks counts that may lack a call or two.\n\n";
}

// Returns the programs and libraries that a finding points into, and that have no line information.
std::vector<std::string> stripped_owners(const Report& report) {
  std::set<std::string> modules;
  for (const Finding& finding : report.findings) {
    if (finding.suppressed || (finding.severity == Severity::note && finding.hint.empty())) continue;
    for (const LabelledStack& labelled : finding.stacks) {
      const auto frame = owner_frame(labelled.stack, labelled.owner);
      if (frame && !labelled.stack[*frame].build_id.empty()) modules.insert(labelled.owner);
    }
  }
  return {modules.begin(), modules.end()};
}

// Returns one piece of text for each finding that has no cause. The piece includes the finding's effects.
std::vector<std::pair<Severity, std::string>> finding_texts(const Report& report, const Style& style) {
  std::vector<std::pair<Severity, std::string>> pieces;
  std::map<std::string, std::size_t> brief_notes, hidden;
  for (const Finding& finding : report.findings) {
    if (finding.suppressed) continue;
    if (finding.caused_by && !report.findings[*finding.caused_by - 1].suppressed) {
      pieces.back().second += in_brief(finding, true, style.colour);
    } else if (finding.severity != Severity::note || !finding.hint.empty()) {
      pieces.emplace_back(finding.severity, story(finding, style.colour));
    } else if (!style.worst_last || style.verbose || ++brief_notes[finding.rule->id] <= max_brief_notes ||
               (finding.id < std::ssize(report.findings) &&
                report.findings[finding.id].caused_by == finding.id)) {
      pieces.emplace_back(finding.severity, in_brief(finding, false, style.colour));
    } else {
      ++hidden[finding.rule->id];
    }
  }
  // The sort is stable, because findings of one severity are often in the order in which they happened.
  if (style.worst_last) std::ranges::stable_sort(pieces, {}, [](const auto& piece) { return piece.first; });
  for (const auto& [rule, count] : hidden)
    pieces.emplace(pieces.begin(), Severity::note,
                   fmt::format("note[{}]: {} more, which --verbose shows\n", rule, count));
  return pieces;
}

}  // namespace

std::string frame_text(const Frame& frame) {
  return std::string(trim(function_text(frame) + "  " + place_text(frame)));
}

std::string headline(const Finding& finding, bool colour) {
  const std::string label = fmt::format("{}[{}]", to_string(finding.severity), finding.rule->id);
  const std::string ranks =
      finding.ranks.empty()
          ? ""
          : fmt::format(" ({}{})", ranks_text(finding.ranks),
                        finding.ranks.size() > 1 ? fmt::format("; {} in all", finding.count) : "");
  const std::string tests = finding.tests.empty() ? "" : printable(" (in " + listed(finding.tests) + ')');
  return fmt::format("{}: {}{}{}", painted(label, colour_of(finding.severity), colour),
                     painted(printable(finding.message), bold, colour), tests, ranks);
}

std::string story(const Finding& finding, bool colour) {
  std::string text = headline(finding, colour) + '\n';
  for (const std::string& line : finding.explanation) text += fmt::format("  {}\n", printable(line));
  for (const LabelledStack& labelled : finding.stacks) {
    text += fmt::format("  {}{}\n", printable(labelled.caption), labelled.stack.empty() ? "" : ":");
    text += frames_text(labelled, "  ", false, colour);
    if (&labelled == finding.stacks.data() && !finding.other_paths.empty())
      text += "    and " + counted(finding.other_paths.size(), "stack") + " with other outer frames\n";
  }
  if (!finding.hint.empty())
    text += fmt::format("  {} {}\n", painted("hint:", "1;32", colour), printable(finding.hint));
  return text;
}

std::vector<std::string> caveats(const Report& report) {
  std::vector<std::string> lines;
  for (const SuppressionUse& use : report.suppressions) {
    const std::string source =
        use.line == 0 ? "the baseline " + use.file : fmt::format("{}:{}: {}", use.file, use.line, use.text);
    if (use.hits > 0)
      lines.push_back(fmt::format("suppressed {} by {}", counted(use.hits, "finding"), source));
    if (use.hits == 0 && use.line != 0) lines.push_back("unused suppression: " + source);
  }
  if (const std::vector<std::string> modules = stripped_owners(report); !modules.empty()) {
    lines.push_back(
        fmt::format("no lines for {}: build with -g, install the debug package, or set DEBUGINFOD_URLS",
                    listed(modules)));
  }
  for (const SweptModule& module : report.swept)
    lines.push_back(
        fmt::format("tried {} of {} in {}", module.tried, counted(module.sites, "call site"), module.name));
  const auto& reasons = report.incomplete_reasons;
  for (const std::string& what : report.observed.unchecked) {
    if (std::ranges::none_of(reasons, [&](const std::string& r) { return r.ends_with(what); }))
      lines.push_back("unchecked: " + what);
  }
  for (const std::string& reason : reasons) {
    if (report.not_observed.value_or("").find(reason) == std::string::npos)
      lines.push_back("incomplete: " + reason);
  }
  if (report.not_observed) lines.push_back("not observed: " + *report.not_observed);
  std::ranges::transform(lines, lines.begin(), printable);
  return lines;
}

std::string summary_line(const Report& report) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    if (const std::size_t count = report.count(severity))
      counts.push_back(counted(count, to_string(severity)));
  }
  const Verdict verdict = report.verdict();
  const std::string failure = report.command_failure();
  if (verdict == Verdict::clean) {
    counts.insert(counts.begin(), report.machine    ? "no teardown is blocked"
                                  : failure.empty() ? "clean"
                                                    : failure + ", with no RDMA finding");
  } else if (verdict != Verdict::findings) {
    counts.insert(counts.begin(), fmt::format("no verdict ({})", to_string(verdict)));
  }
  const auto suppressed = std::ranges::count_if(report.findings, &Finding::suppressed);
  if (suppressed > 0) counts.push_back(fmt::format("{} suppressed", suppressed));
  if (report.machine) {
    std::uint64_t objects = 0;
    for (const DeviceUse& device : report.machine->devices) {
      for (const DeviceUse::Kind& kind : device.kinds) objects += kind.count;
    }
    return fmt::format("{}; {} on {}", join(counts, ", "), counted(objects, "object"),
                       counted(report.machine->devices.size(), "device"));
  }
  const Observed& seen = report.observed;
  const bool is_of_a_log = report.kernel.empty() && seen.created + seen.preexisting + seen.lost_events == 0;
  if (is_of_a_log) return join(counts, ", ");
  return fmt::format(
      "{}; {} created{}, {} released, {} lost", join(counts, ", "), counted(seen.created, "object"),
      seen.preexisting > 0 ? fmt::format(" and {} already there", seen.preexisting) : "", seen.destroyed,
      seen.lost_events == 0 ? "no events" : counted(seen.lost_events, "event"));
}

std::string text_report(const Report& report, const Style& style) {
  const std::string queues = style.verbose && !report.queues.empty() ? queues_text(report.queues) : "";
  std::vector<Holding> holdings;
  std::ranges::copy_if(report.holdings, std::back_inserter(holdings),
                       [&](auto& h) { return h.is_unjudged || style.verbose; });
  const std::string tables =
      queues + (report.machine ? machine_text(*report.machine, report.holdings)
                               : holdings_text(holdings, style.verbose ? max_rows : usual_holdings));
  std::string text;
  for (const auto& [severity, piece] : finding_texts(report, style)) text += piece + '\n';
  text = style.worst_last ? tables + text : text + tables;
  for (const std::string& line : caveats(report)) text += fmt::format("rdmasan: {}\n", line);
  return text + fmt::format("rdmasan: {}\n", painted(summary_line(report), bold, style.colour));
}

}  // namespace rdmasan
