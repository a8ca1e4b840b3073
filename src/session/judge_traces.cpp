#include "session/judge_traces.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analysis/engine/analysis.hpp"
#include "base/failure.hpp"
#include "trace/pieces.hpp"
#include "trace/reader.hpp"

namespace rdmasan {
namespace {

constexpr int max_ranks = 1 << 22;

// Without the pid, a reason that many ranks share is printed once.
std::string without_pid(std::string text) {
  const std::size_t from = text.find(" (pid");
  const std::size_t to = text.find(')', from);
  return to == std::string::npos ? text : text.erase(from, to + 1 - from);
}

class Ranks {
 public:
  // Labels everything in one rank's report with that rank.
  void add(Report& report, const Ledger& ledger) {
    const Session& session = ledger.session();
    const int rank = session.start.rank;
    size_ = std::max({size_, session.start.ranks, rank + 1});
    seen_.insert(rank);
    for (Finding& finding : report.findings) {
      finding.ranks = {rank};
      for (PeerQuestion& question : finding.peers) question.rank = rank;
    }
    for (Holding& holding : report.holdings) holding.rank = rank;
    for (Endpoint& endpoint : report.endpoints) endpoint.rank = rank;
    for (QueueLedger& queue : report.queues) queue.rank = rank;
    for (LiveObject& object : report.alive) object.rank = rank;

    const bool lost_a_process = std::ranges::any_of(ledger.processes(), [](const auto& entry) {
      return entry.second.end && entry.second.end->how == ProcessEnd::killed;
    });
    const int signal = session.command_end.value_or(CommandEnded{}).signal;
    if (signal != 0 || lost_a_process || !session.end) killed_.insert(rank);
    for (std::string& reason : std::exchange(report.incomplete_reasons, {}))
      reasons_[without_pid(std::move(reason))].insert(rank);
  }

  void conclude(Report& report) const {
    if (seen_.empty()) return;
    Job& job = report.job.emplace(Job{.size = size_, .killed = {killed_.begin(), killed_.end()}});
    for (int rank = 0; rank < size_; ++rank) {
      if (!seen_.contains(rank)) job.missing.push_back(rank);
    }
    for (const auto& [reason, ranks] : reasons_) {
      report.incomplete_reasons.push_back(
          fmt::format("{}: {}", ranks_text({ranks.begin(), ranks.end()}), reason));
    }
    if (job.missing.empty()) return;
    report.incomplete_reasons.push_back(
        fmt::format("the trace of {} of {} is missing; put %r in --trace, and gather the files of every host",
                    ranks_text(job.missing), size_));
  }

 private:
  int size_ = 0;
  std::set<int> seen_;
  std::set<int> killed_;
  std::map<std::string, std::set<int>> reasons_;
};

std::vector<fs::path> traces_in(const fs::path& folder) {
  std::set<fs::path> traces;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_regular_file() && (entry.path().extension() == ".trace" || trace::is_trace(entry)))
      traces.insert(entry);
  }
  if (error)
    throw system_failure("cannot read the folder " + folder.string(), "check its permissions", error.value());
  if (traces.empty())
    throw Failure("there is no trace in " + folder.string(), "name the folder that --trace wrote to");
  return {traces.begin(), traces.end()};
}

}  // namespace

std::vector<fs::path> find_traces(const std::vector<fs::path>& files_and_folders) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const fs::path& path : files_and_folders) {
    std::error_code error;
    for (const fs::path& file : fs::is_directory(path, error) ? traces_in(path) : std::vector{path}) {
      if (seen.insert(fs::canonical(file, error)).second || error) files.push_back(file);
    }
  }
  return files;
}

Report judge_traces(const std::vector<fs::path>& files, std::optional<Since> since) {
  const std::vector<trace::Pieces> traces = trace::join_pieces(files);
  std::optional<Report> merged;
  Ranks ranks;
  std::size_t bad_traces = 0;
  for (const trace::Pieces& pieces : traces) {
    const fs::path& path = pieces.back();
    Analysis analysis(since);
    std::optional<std::string> damage;
    try {
      trace::read_pieces(pieces, analysis);
    } catch (const Failure& failure) {
      // With one damaged file among many, we still judge the other files and its own undamaged part.
      std::error_code ignored;
      if (files.size() == 1 || !fs::exists(path, ignored) || ++bad_traces == files.size()) throw;
      damage = fmt::format("{}; {}", failure.what(), failure.remedy());
    }
    Report report = analysis.report();
    if (damage) {
      if (!analysis.ledger().session().end) report.incomplete_reasons.clear();
      report.incomplete_reasons.push_back(*damage);
    }
    const SessionStarted& start = analysis.ledger().session().start;
    if (start.rank >= max_ranks || start.ranks > max_ranks) {
      throw Failure(fmt::format("the trace {} is of a job with more than {} ranks", path.string(), max_ranks),
                    "check the launcher's variables for rank and size");
    }
    if (start.rank >= 0 && (start.ranks > 1 || traces.size() > 1)) {
      ranks.add(report, analysis.ledger());
    } else if (traces.size() > 1 && !damage && !analysis.ledger().session().end) {
      report.incomplete_reasons.push_back(path.string() + " is cut short, or still growing");
    }
    if (merged) {
      merge(*merged, std::move(report));
    } else {
      merged = std::move(report);
    }
  }
  Report report = std::move(merged).value_or(Report{});
  ranks.conclude(report);
  name_peers(report);
  return report;
}

}  // namespace rdmasan
