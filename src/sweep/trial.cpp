#include "sweep/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "base/text.hpp"
#include "model/verbs_libraries.hpp"
#include "rules/crash.hpp"

namespace rdmasan::sweep {
namespace {

// How glibc and the sanitizers begin to say that memory is corrupt, before they stop the program.
constexpr auto corruption_marks = std::to_array<std::string_view>(
    {"double free", "free(): ", "malloc(): ", "realloc(): ", "munmap_chunk(): ", "malloc_consolidate(): ",
     "corrupted size vs.", "corrupted double-linked list", "*** stack smashing", "*** buffer overflow",
     "ERROR: AddressSanitizer", "ERROR: ThreadSanitizer"});

// A program that gives up may leave its objects to the kernel, however it goes about that.
bool is_about_leftovers(const Finding& finding) {
  return finding.rule == "leak" || finding.rule == "destroy-busy" || finding.rule == "growth" ||
         finding.rule == "undrained-qp" || finding.rule == "released-in-flight";
}

const Figure* figure(const Finding& finding, std::string_view name) {
  const auto found = std::find_if(finding.figures.begin(), finding.figures.end(),
                                  [&](const auto& f) { return f.first == name; });
  return found == finding.figures.end() ? nullptr : &found->second;
}

// A context and one PD are usual at exit, but not if the plain run released them.
bool matters(const Finding& finding) {
  const Figure* proof = figure(finding, "proof");
  return finding.severity > Severity::note || (proof != nullptr && *proof == Figure("open-context"));
}

// By site and not by fingerprint, which may be that of any path to the site.
std::map<std::string, std::uint64_t> counts_of(const Report& report, Severity least) {
  std::map<std::string, std::uint64_t> counts;
  for (const Finding& finding : report.findings) {
    if (matters(finding) && finding.severity >= least) counts[site_key(finding)] += finding.count;
  }
  return counts;
}

std::vector<Finding> new_findings(const Report& plain, const Report& failed) {
  std::vector<Finding> fresh;
  for (const Severity least : {Severity::warning, Severity::note}) {
    auto usual = counts_of(plain, least), now = counts_of(failed, least);
    std::copy_if(failed.findings.begin(), failed.findings.end(), std::back_inserter(fresh),
                 [&](const Finding& f) {
                   return matters(f) && std::min(f.severity, Severity::warning) == least &&
                          now[site_key(f)] > usual[site_key(f)];
                 });
  }
  return fresh;
}

std::string corruption_line(std::string_view output) {
  for (const std::string_view line : split(output, '\n')) {
    const auto is_in_line = [&](std::string_view mark) { return line.find(mark) != std::string_view::npos; };
    if (std::any_of(corruption_marks.begin(), corruption_marks.end(), is_in_line))
      return std::string(trim(line));
  }
  return "";
}

// The C library aborts for an assertion, because it is asked to, or because it has found memory corrupt.
bool libc_aborted_by_itself(const Stack& stack) {
  const auto caller = std::find_if(stack.begin(), stack.end(),
                                   [](const Frame& f) { return !f.module.starts_with("libc.so"); });
  if (caller == stack.begin()) return false;
  const std::string& entry = std::prev(caller)->function;
  const auto deliberate = {"abort", "assert", "raise", "gsignal", "kill"};
  return !entry.empty() && std::none_of(deliberate.begin(), deliberate.end(), [&](const char* word) {
    return entry.find(word) != std::string::npos;
  });
}

std::optional<Finding> crash_in(const Trial& trial, const ProcessEnded& end, const std::string& owner) {
  const std::string corruption = corruption_line(trial.output);
  const bool is_corrupt =
      !corruption.empty() || (end.signal == SIGABRT && libc_aborted_by_itself(trial.crash));
  if (!is_corrupt && (end.how != ProcessEnd::killed || end.signal == SIGABRT)) return std::nullopt;
  Finding crash = describe_crash(end.signal, trial.crash);
  crash.severity = Severity::error;
  if (crash.owner.empty()) crash.owner = owner;
  crash.message = is_corrupt        ? crash.owner + " was stopped for misusing memory"
                  : end.signal != 0 ? fmt::format("{} died of {}", crash.owner, signal_text(end.signal))
                                    : crash.owner + " died without calling exit";
  if (!corruption.empty()) crash.explanation.push_back("it printed: " + corruption);
  crash.hint = is_corrupt
                   ? "the error path probably frees or uses memory that it has freed already, or never had"
                   : "it probably does not check that call's result";
  return crash;
}

// Nothing if the process carried on to a good end.
std::optional<Finding> bad_ending(const Trial& trial, const Site& site, const std::string& owner) {
  if (!trial.end) {
    return Finding{
        .rule = "hang",
        .severity = Severity::warning,
        .owner = owner,
        .message = fmt::format("{} had not ended after {}", owner, duration_text(trial.duration)),
        .hint = "look for a wait that the error path does not end, unless it rightly waits for its peer"};
  }
  const ProcessEnded& end = *trial.end;
  if (end.how != ProcessEnd::killed && end.code == 0) return std::nullopt;
  if (auto crash = crash_in(trial, end, owner)) return crash;
  return Finding{.rule = "error-exit",
                 .severity = Severity::note,
                 .owner = owner,
                 .message = fmt::format("with --fail {}, {} {}, leaving {} to the kernel", site.fault, owner,
                                        end.signal != 0 ? "aborts" : fmt::format("exits with {}", end.code),
                                        counted(trial.objects_left, "object"))};
}

std::string failed_call(const Finding& finding) { return finding.stacks.back().stack.front().function; }

}  // namespace

std::vector<Finding> compare(const Trial& plain, const Trial& failed, const Site& site,
                             const std::string& reproduce) {
  const std::string owner(user_owner(site.stack, Resource::unknown));
  std::optional<Finding> ending = bad_ending(failed, site, owner);
  std::vector<Finding> findings = new_findings(plain.report, failed.report);
  if (ending) std::erase_if(findings, is_about_leftovers);
  for (Finding& finding : findings) {
    if (finding.rule != "leak") continue;
    if (finding.severity == Severity::note)
      finding.explanation = {"it was still alive at exit, unlike in the plain run"};
    if (finding.severity != Severity::error) {
      finding.hint = fmt::format("the path that handles that failure does not call {}",
                                 info(finding.resource).user_release);
    }
    finding.severity = Severity::error;
  }
  const auto is_error = [](const Finding& finding) { return finding.severity == Severity::error; };
  if (ending && std::none_of(findings.begin(), findings.end(), is_error))
    findings.push_back(std::move(*ending));

  // The gravest leads, and of those one that nothing else has caused.
  const auto rank = [](const Finding& finding) { return std::pair(finding.severity, !finding.caused_by); };
  std::stable_sort(findings.begin(), findings.end(),
                   [&](const Finding& a, const Finding& b) { return rank(a) > rank(b); });
  int id = 0;
  for (Finding& finding : findings) {
    finding.id = ++id;
    finding.caused_by = id == 1 ? std::nullopt : std::optional(1);
    finding.figures.insert(finding.figures.end(), {{"fail", site.fault}, {"reproduce", reproduce}});
    finding.explanation.push_back("to reproduce: " + reproduce);
    // Baselines know a crash by the call that was failed.
    const Exhibit injected{"injected", "after this call failed", site.stack, owner};
    finding.stacks.insert(finding.rule == "crash" ? finding.stacks.begin() : finding.stacks.end(), injected);
  }
  return findings;
}

void add_story(Report& sweep, std::vector<Finding> story) {
  const auto is_exit = [](const Finding& finding) {
    return finding.rule == "error-exit" && !finding.caused_by;
  };
  const auto same =
      story.size() != 1 || !is_exit(story.front())
          ? sweep.findings.end()
          : std::find_if(sweep.findings.begin(), sweep.findings.end(), [&](const Finding& finding) {
              return is_exit(finding) && finding.owner == story.front().owner &&
                     failed_call(finding) == failed_call(story.front());
            });
  if (same == sweep.findings.end()) return merge(sweep, {.findings = std::move(story)});
  const Finding& exit = story.front();
  if (same->tables.empty()) same->tables.push_back({"also_failed"});
  same->tables.front().rows.push_back(
      {{"fail", *figure(exit, "fail")}, {"reproduce", *figure(exit, "reproduce")}});
  same->other_paths.push_back({exit.stacks.back().stack});
  set_fingerprints(*same);
  same->message = fmt::format("{} gives up at each of {} where {} fails", same->owner,
                              counted(++same->count, "site"), failed_call(exit));
}

}  // namespace rdmasan::sweep
