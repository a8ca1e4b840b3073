#include "model/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace rdmasan {
namespace {

template <class T>
void add_missing(std::vector<T>& list, const std::vector<T>& more) {
  for (const T& item : more) {
    if (std::ranges::find(list, item) == list.end()) list.push_back(item);
  }
}

template <class Row>
void add_rows(std::vector<Row>& rows, std::vector<Row>& more) {
  more.resize(std::min(more.size(), max_rows - std::min(max_rows, rows.size())));
  std::move(more.begin(), more.end(), std::back_inserter(rows));
}

std::string identity_of(const Finding& finding) {
  return fmt::format("{} {}", site_key(finding), to_string(finding.severity));
}

void add_path(Finding& finding, const Stack& stack) {
  if (stack != finding.stacks.front().stack &&
      std::ranges::count(finding.other_paths, stack, &CallPath::stack) == 0)
    finding.other_paths.push_back({stack});
}

void fold(Finding& finding, const Finding& same) {
  finding.count += same.count;
  if (same.bytes) finding.bytes = finding.bytes.value_or(0) + *same.bytes;
  add_missing(finding.devices, same.devices);
  add_missing(finding.tests, same.tests);
  add_missing(finding.ranks, same.ranks);
  add_missing(finding.pids, same.pids);
  finding.peers.insert(finding.peers.end(), same.peers.begin(), same.peers.end());
  std::sort(finding.ranks.begin(), finding.ranks.end());
  finding.objects.insert(finding.objects.end(), same.objects.begin(), same.objects.end());
  finding.queues.insert(finding.queues.end(), same.queues.begin(), same.queues.end());
  if (finding.stacks.empty() || same.stacks.empty()) return;
  add_path(finding, same.stacks.front().stack);
  for (const CallPath& path : same.other_paths) add_path(finding, path.stack);
}

void add_findings(std::vector<Finding>& findings, std::vector<Finding> more) {
  std::multimap<std::string, std::size_t> of_ranks;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (!findings[i].ranks.empty()) of_ranks.emplace(identity_of(findings[i]), i);
  }
  const int shift = static_cast<int>(findings.size());
  std::map<int, int> folded_into;
  for (Finding& finding : more) {
    const auto same =
        finding.ranks.empty() ? decltype(of_ranks)::node_type() : of_ranks.extract(identity_of(finding));
    if (same) {
      fold(findings[same.mapped()], finding);
      folded_into[finding.id] = findings[same.mapped()].id;
      continue;
    }
    finding.id += shift;
    if (const auto cause = finding.caused_by)
      finding.caused_by = folded_into.try_emplace(*cause, *cause + shift).first->second;
    findings.push_back(std::move(finding));
  }
  arrange(findings);
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array names{"clean", "not-observed", "incomplete", "findings"};
  return names.at(static_cast<std::size_t>(verdict));
}

Verdict Report::verdict() const {
  if (count(Severity::error) + count(Severity::warning) > 0) return Verdict::findings;
  if (bypassed) return Verdict::not_observed;
  if (!incomplete_reasons.empty()) return Verdict::incomplete;
  return not_observed ? Verdict::not_observed : Verdict::clean;
}

std::string Report::command_failure() const {
  const CommandEnded end = command_end.value_or(CommandEnded{});
  if (end.signal != 0) return "the command was killed by " + signal_text(end.signal);
  return end.code != 0 ? fmt::format("the command exited with {}", end.code) : "";
}

std::size_t Report::count(Severity severity) const {
  return std::ranges::count_if(findings,
                               [&](const Finding& f) { return f.severity == severity && !f.suppressed; });
}

void arrange(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
  std::multimap<std::optional<int>, Finding*> effects;
  for (Finding& finding : findings) effects.emplace(finding.caused_by, &finding);

  std::vector<Finding> arranged;
  const auto place = [&](const auto& self, std::optional<int> old_cause, std::optional<int> cause) -> void {
    for (auto [entry, end] = effects.equal_range(old_cause); entry != end; ++entry) {
      const int old_id = entry->second->id;
      Finding& finding = arranged.emplace_back(std::move(*entry->second));
      finding.id = static_cast<int>(arranged.size());
      finding.caused_by = cause;
      merge_python_paths(finding);
      add_python_tests(finding);
      set_fingerprints(finding);
      self(self, old_id, finding.id);
    }
  };
  place(place, std::nullopt, std::nullopt);
  findings = std::move(arranged);
}

void fold_repeats(std::vector<Finding>& findings, std::size_t first) {
  std::map<std::string, std::size_t> places;
  std::set<std::size_t> folded_into;
  std::size_t kept = first;
  for (std::size_t i = first; i < findings.size(); ++i) {
    // An urgent finding is a call that is blocked right now, and each such call is reported by itself.
    const bool can_fold = !findings[i].is_urgent && !findings[i].stacks.empty() &&
                          owner_frame(findings[i].stacks.front().stack, findings[i].stacks.front().owner);
    const std::size_t place =
        can_fold ? places.try_emplace(identity_of(findings[i]) + findings[i].hint, kept).first->second : kept;
    if (place != kept) {
      fold(findings[place], findings[i]);
      folded_into.insert(place);
    } else if (kept++ != i) {
      findings[place] = std::move(findings[i]);
    }
  }
  findings.resize(kept);
  for (const std::size_t place : folded_into) {
    Finding& finding = findings[place];
    finding.explanation.push_back(fmt::format("with the like from other callers, there are {} in all{}",
                                              finding.count,
                                              finding.bytes ? ", of " + size_text(*finding.bytes) : ""));
  }
}

void merge(Report& report, Report other) {
  if (report.history.samples > 0 && other.history.samples > 0) {
    const WallTime began = std::min(report.history.began, other.history.began);
    for (Report* part : {&report, &other}) {
      for (Finding& finding : part->findings) {
        if (finding.moment) *finding.moment += part->history.began - began;
      }
    }
  }
  merge(report.history, other.history);
  add_findings(report.findings, std::move(other.findings));
  report.timed_out |= other.timed_out;
  if (report.command_failure().empty() && !other.command_failure().empty())
    report.command_end = other.command_end;
  report.unloaded.insert(report.unloaded.end(), other.unloaded.begin(), other.unloaded.end());
  add_rows(report.queues, other.queues);
  add_rows(report.alive, other.alive);
  const auto middle =
      report.holdings.insert(report.holdings.end(), std::move_iterator(other.holdings.begin()),
                             std::move_iterator(other.holdings.end()));
  std::ranges::inplace_merge(report.holdings, middle, std::greater(), &Holding::count);
  report.holdings.resize(std::min(report.holdings.size(), max_rows));
  std::ranges::move(other.endpoints, std::back_inserter(report.endpoints));
  add_missing(report.incomplete_reasons, other.incomplete_reasons);
  add_missing(report.observed.unchecked, other.observed.unchecked);
  if (other.bypassed || (!other.not_observed && !report.bypassed)) report.not_observed = other.not_observed;
  report.bypassed |= other.bypassed;
  report.observed.created += other.observed.created;
  report.observed.destroyed += other.observed.destroyed;
  report.observed.preexisting += other.observed.preexisting;
  report.observed.lost_events += other.observed.lost_events;
}

std::string ranks_text(const std::vector<int>& ranks) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(ranks[first])
                                 : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + join(runs, ", ");
}

}  // namespace rdmasan
