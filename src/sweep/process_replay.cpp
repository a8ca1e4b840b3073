#include "sweep/process_replay.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>

#include "analysis/engine/analysis.hpp"
#include "analysis/support/evidence.hpp"
#include "model/releases.hpp"
#include "model/verbs_libraries.hpp"
#include "shim/abi/protocol.hpp"
#include "trace/reader.hpp"

namespace rdmasan::sweep {
namespace {

class ProcessReplay : public EventSink {
 public:
  explicit ProcessReplay(bool was_stopped) : was_stopped_(was_stopped) {}

  void accept(const Event& event) override {
    if (const auto* ended = std::get_if<ProcessEnded>(&event.what)) before_end(*ended);
    analysis_.accept(event);
    const auto* call = std::get_if<FallibleCall>(&event.what);
    if (call == nullptr) return;
    if (call->was_failed) failed_in_ = call->process;
    if (call->ordinal == shim::max_calls_listed && !call->was_failed) has_unlisted_calls_ = true;
    const Stack& stack = analysis_.ledger().stack(call->stack);
    if (seen_.insert(call->stack).second && !stack.empty())
      trial_.sites.push_back({fmt::format("{}:{}", stack.front().function, call->ordinal), stack});
  }

  std::optional<Trial> finish() {
    const Ledger& ledger = analysis_.ledger();
    if (!ledger.session().end) return std::nullopt;
    Report& report = trial_.report = analysis_.report();
    trial_.duration = ledger.now();
    trial_.blind_spots = analysis_.coverage().blind_spots(ledger);
    if (has_unlisted_calls_) {
      report.observed.unchecked.push_back(
          fmt::format("sites that are first reached after {} calls of their name", shim::max_calls_listed));
    }
    if (was_stopped_ && !report.timed_out) {
      report.command_end = CommandEnded{};
      report.incomplete_reasons = trial_.blind_spots;
      trial_.held = std::move(held_);
    }
    return std::move(trial_);
  }

 private:
  void before_end(ProcessEnded ended) {
    const Ledger& ledger = analysis_.ledger();
    if (was_stopped_ && ended.how == ProcessEnd::killed && (ended.signal == SIGTERM || ended.signal == 0)) {
      note_held(ended.process);
      ended = {ended.process};
    }
    if (ended.process != failed_in_) return;
    trial_.end = ended;
    trial_.crash = ledger.stack(ended.crash);
    if (const Process* process = ledger.process(failed_in_))
      trial_.objects_left = std::accumulate(process->live.begin(), process->live.end(), std::uint64_t{0});
  }

  void note_held(ProcessId process) {
    const Ledger& ledger = analysis_.ledger();
    // What rdma-core makes for itself lasts only as long as the program's own objects do.
    const auto held = ledger.objects_where([&](const Object& object) {
      return object.process == process && !is_verbs_library(ledger.owner_name(object));
    });
    for (const Group& group : group_by_site(held, ledger)) {
      Finding& finding = held_.emplace_back(finding_about(Severity::warning, group, ledger));
      finding.rule = &leak_rule;
      finding.message = fmt::format("{} never freed {}", owner_text(finding), objects_text(finding));
      finding.explanation = {
          "the server still held it seconds after its peer had gone, unlike in the plain run"};
      finding.hint = fmt::format("the path that handles that failure does not call {}",
                                 user_release_of(finding.resource, ledger.stack(group.front()->stack)));
      finding.details.emplace_back("proof", "peer-ended");
    }
  }

  bool was_stopped_;
  Analysis analysis_;
  std::set<StackId> seen_;
  ProcessId failed_in_{};
  bool has_unlisted_calls_ = false;
  std::vector<Finding> held_;
  Trial trial_;
};

}  // namespace

std::optional<Trial> read_trial(const fs::path& trace, bool was_stopped) {
  ProcessReplay replay(was_stopped);
  trace::read(trace, replay);
  return replay.finish();
}

}  // namespace rdmasan::sweep
