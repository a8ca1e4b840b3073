#include "explain/incidents.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "model/rules.hpp"

namespace rdmasan::explain {
namespace {

constexpr double longest_pause = 60;  // seconds between two reports of one incident
constexpr std::size_t max_in_incident = 64;
constexpr std::size_t max_notes = 200;
constexpr std::size_t max_groups = 500;
constexpr std::size_t max_quoted_lines = 3;
constexpr std::size_t max_identities = 100'000;

bool is_restrack(const Diagnosis& diagnosis) { return diagnosis.finding.rule == &log_restrack_rule; }

void follow(Diagnosis& report, const Causes::Cause& cause) {
  Finding& finding = report.finding;
  finding.caused_by = cause.finding;
  report.key += fmt::format(" after {}", cause.finding);
  if (cause.upset == Upset::command_failed) return;
  finding.message += cause.upset == Upset::oops ? ", probably because of the oops before it"
                                                : ", probably because the adapter had failed";
  finding.hint = "start with that failure, since this report may well go away with it";
}

}  // namespace

void Incidents::Group::quote(const std::string& line) {
  if (line.empty() || lines.size() >= max_quoted_lines) return;
  const std::string words = without_numbers(line);
  if (std::ranges::none_of(lines, [&](const std::string& known) { return without_numbers(known) == words; }))
    lines.push_back(line);
}

void Incidents::end_log() {
  end_incident();
  causes_.forget_all();
}

void Incidents::add(Diagnosis diagnosis) {
  const Causes::Cause* cause = causes_.behind(diagnosis);
  if (diagnosis.upset == Upset::device_detail || diagnosis.upset == Upset::device_recovered) {
    if (cause == nullptr) return;
    Group& failure = groups_[cause->finding - 1];
    failure.quote(diagnosis.line);
    failure.has_recovered = diagnosis.upset == Upset::device_recovered;
    if (diagnosis.upset == Upset::device_recovered) causes_.forget(*cause);
    return;
  }
  if (cause != nullptr) follow(diagnosis, *cause);
  if (diagnosis.finding.symptom != Symptom::leftovers) {
    Causes::Cause own = Causes::cause_in(diagnosis);
    if (const auto index = group(std::move(diagnosis))) {
      own.finding = groups_[*index].finding.id;
      causes_.remember(std::move(own));
    }
    return;
  }
  if (!leftovers_.empty()) {
    const std::optional<double> before = leftovers_.back().time;
    const bool is_later = before && diagnosis.time && std::abs(*diagnosis.time - *before) > longest_pause;
    if (is_later || leftovers_.size() == max_in_incident) end_incident();
  }
  leftovers_.push_back(std::move(diagnosis));
}

// The resource tracker speaks last and knows most, so its report leads the incident.
void Incidents::end_incident() {
  std::vector<Diagnosis> reports = std::exchange(leftovers_, {});
  const auto others = std::stable_partition(reports.begin(), reports.end(), is_restrack);
  const std::string owner = others == reports.begin() ? "" : reports.front().finding.owner;
  const bool has_one_owner =
      std::all_of(reports.begin(), others, [&](const Diagnosis& d) { return d.finding.owner == owner; });
  std::optional<std::size_t> lead;
  for (auto report = reports.begin(); report != reports.end(); ++report) {
    if (report < others) {
      const auto index = group(std::move(*report));
      if (!lead && has_one_owner) lead = index;
      continue;
    }
    if (lead && report->finding.owner.empty() && !owner.empty()) {
      report->finding.owner = owner;
      report->key += owner;
    }
    const auto index = group(std::move(*report));
    if (lead && index && !groups_[*index].finding.caused_by)
      groups_[*index].finding.caused_by = groups_[*lead].finding.id;
  }
}

std::optional<std::size_t> Incidents::group(Diagnosis diagnosis) {
  const std::size_t identity = std::hash<std::string>()(diagnosis.key + diagnosis.identity);
  const bool is_copy = !diagnosis.identity.empty() && identities_.contains(identity);
  if (identities_.size() < max_identities) identities_.insert(identity);

  if (const auto known = by_key_.find(diagnosis.key); known != by_key_.end()) {
    Group& group = groups_[known->second];
    group.finding.count += diagnosis.finding.count;
    group.has_recovered = false;
    if (group.finding.count <= max_in_incident) group.quote(diagnosis.line);
    for (const std::string& test : diagnosis.finding.tests) {
      if (std::ranges::count(group.finding.tests, test) == 0) group.finding.tests.push_back(test);
    }
    group.copies += is_copy ? 1 : 0;
    const std::optional<std::uint64_t> bytes = diagnosis.finding.bytes;
    group.has_every_size &= bytes.has_value();
    if (bytes) group.finding.bytes = group.finding.bytes.value_or(0) + *bytes;
    if (!diagnosis.doubt.empty()) group.doubt = diagnosis.doubt;
    return known->second;
  }
  // A flood of one kind of report must not use up the room that another needs.
  std::size_t& alike = group_counts_[{diagnosis.finding.rule, diagnosis.finding.severity}];
  if (alike >= (diagnosis.finding.severity == Severity::note ? max_notes : max_groups)) {
    ++left_out_;
    return std::nullopt;
  }
  ++alike;
  by_key_.emplace(diagnosis.key, groups_.size());
  diagnosis.finding.id = static_cast<int>(groups_.size()) + 1;
  const bool has_size = diagnosis.finding.bytes.has_value();
  groups_.push_back({std::move(diagnosis.finding), 0, std::move(diagnosis.doubt), has_size});
  groups_.back().quote(diagnosis.line);
  return groups_.size() - 1;
}

void Incidents::conclude(Report& report) const {
  const auto is_notice = [](const Group& g) {
    return g.finding.rule == &log_kmemleak_rule && !g.finding.bytes && g.finding.stacks.empty();
  };
  const bool lists_leaks = std::ranges::any_of(
      groups_, [&](const Group& g) { return g.finding.rule == &log_kmemleak_rule && !is_notice(g); });
  auto& reasons = report.incomplete_reasons;
  for (const Group& group : groups_) {
    if (lists_leaks && is_notice(group)) continue;
    Finding& finding = report.findings.emplace_back(group.finding);
    if (group.has_recovered) finding.explanation.emplace_back("the log goes on to say that it recovered");
    for (const std::string& line : group.lines) finding.explanation.push_back("the log says: " + line);
    std::vector<std::string> amounts;
    if (finding.count > 1 || finding.bytes)
      amounts.push_back(counted(finding.count, finding.bytes ? "allocation" : "report"));
    if (finding.bytes)
      amounts.push_back((group.has_every_size ? "" : "at least ") + size_text(*finding.bytes));
    if (!amounts.empty()) finding.message += fmt::format(" ({})", join(amounts, ", "));
    if (group.copies > 0) {
      finding.explanation.push_back(fmt::format("the text repeats itself: it has {}",
                                                counted(finding.count - group.copies, "distinct report")));
      finding.details.emplace_back("distinct", static_cast<std::int64_t>(finding.count - group.copies));
    }
    if (!group.doubt.empty() && std::find(reasons.begin(), reasons.end(), group.doubt) == reasons.end())
      reasons.push_back(group.doubt);
  }
  if (left_out_ > 0)
    reasons.push_back(
        fmt::format("{} of yet other kinds left out: split the log", counted(left_out_, "report")));
}

}  // namespace rdmasan::explain
