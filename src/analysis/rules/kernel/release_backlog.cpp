#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "analysis/support/fate.hpp"
#include "base/text.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

// A cycle is some disconnects and then a connect. One mass disconnect is a single cycle, however large.
constexpr int min_rising_cycles = 6;
constexpr std::size_t min_peak = 12;
// One client may make dozens of connections at once, so the peak must also amount to this many cycles.
constexpr std::uint64_t min_cycles_waiting = 4;

// An episode lasts from when a disconnected connection begins to wait for release until none is waiting.
struct Episode {
  Time began{};
  std::uint64_t created = 0;
  std::uint64_t released = 0;
  std::size_t highest_at_connect = 0;
  std::uint64_t cycles = 0;
  int rising_cycles = 0;
  Time total_latency{};
  Time max_latency{};
  StackId release_stack{};
  std::optional<Object> sample;

  struct Peak {
    std::size_t waiting = 0;
    Time time{};
    std::uint64_t created = 0;
    std::uint64_t released = 0;
    Tally held{};
  } peak;

  bool is_backlog() const {
    return rising_cycles >= min_rising_cycles && peak.waiting >= min_peak && released > 0 &&
           peak.waiting * cycles >= min_cycles_waiting * created;
  }
};

struct OwnerBacklog {
  std::set<ObjectId> waiting;
  bool disconnected_since_connect = false;
  Episode current;
  Episode worst;
};

class ReleaseBacklog : public Rule {
 public:
  std::uint64_t interests() const override { return events<Bound, CmStateChanged, Released>(); }

  void observe(const Event& event, const Ledger& ledger) override {
    const auto* changed = std::get_if<CmStateChanged>(&event.what);
    const auto* released = std::get_if<Released>(&event.what);
    const Object* id = ledger.find(changed    ? changed->object
                                   : released ? released->object
                                              : std::get<Bound>(event.what).object);
    if (id == nullptr || id->resource != Resource::cm_id || id->domain() != Domain::kernel) return;
    OwnerBacklog& backlog = backlogs_[id->owner];
    if (released != nullptr) {
      on_release(backlog, *id, released->stack, event.time, ledger);
    } else if (changed == nullptr) {
      on_connect(backlog);
    } else if (changed->state == CmState::disconnected && id->cm_state != CmState::listening) {
      on_disconnect(backlog, *id, event.time, ledger);
    }
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    for (const auto& [owner, backlog] : backlogs_) {
      const Episode& episode = is_worse(backlog.current, backlog.worst) ? backlog.current : backlog.worst;
      if (episode.is_backlog() && !ledger.lost_events_between(episode.began, episode.peak.time) &&
          !leaks(owner, ledger)) {
        findings.push_back(describe(episode, backlog, ledger));
      }
    }
  }

 private:
  static bool is_worse(const Episode& one, const Episode& other) {
    return one.is_backlog() && one.peak.waiting > other.peak.waiting;
  }

  static bool leaks(NameId owner, const Ledger& ledger) {
    return std::ranges::any_of(ledger.objects(), [&](const auto& entry) {
      return entry.second.owner == owner && is_leak(fate_of(entry.second, ledger), ledger);
    });
  }

  static void on_connect(OwnerBacklog& backlog) {
    if (backlog.waiting.empty()) return;
    Episode& episode = backlog.current;
    ++episode.created;
    if (!std::exchange(backlog.disconnected_since_connect, false)) return;
    ++episode.cycles;
    if (backlog.waiting.size() <= episode.highest_at_connect) return;
    episode.highest_at_connect = backlog.waiting.size();
    ++episode.rising_cycles;
  }

  static void on_disconnect(OwnerBacklog& backlog, const Object& id, Time now, const Ledger& ledger) {
    if (backlog.waiting.empty()) backlog.current = {.began = now};
    if (!backlog.waiting.insert(id.id).second) return;
    backlog.disconnected_since_connect = true;
    Episode& episode = backlog.current;
    if (backlog.waiting.size() <= episode.peak.waiting) return;
    episode.sample = id;
    episode.peak = {backlog.waiting.size(), now, episode.created, episode.released};
    if (episode.rising_cycles < min_rising_cycles - 1) return;
    for (const ObjectId waiting : backlog.waiting) {
      const Connection* connection = ledger.connections().of(*ledger.find(waiting));
      for (std::size_t kind = 0; connection != nullptr && kind < resource_count; ++kind)
        episode.peak.held[kind] += connection->live[kind];
    }
  }

  static void on_release(OwnerBacklog& backlog, const Object& id, StackId stack, Time now,
                         const Ledger& ledger) {
    if (backlog.waiting.erase(id.id) == 0) return;
    Episode& episode = backlog.current;
    const Connection* connection = ledger.connections().of(id);
    const Time latency = now - (connection != nullptr ? connection->disconnected.value_or(now) : now);
    ++episode.released;
    episode.total_latency += latency;
    if (latency >= episode.max_latency) {
      episode.max_latency = latency;
      episode.release_stack = stack;
    }
    if (backlog.waiting.empty() && is_worse(episode, backlog.worst)) backlog.worst = episode;
  }

  static Finding describe(const Episode& episode, const OwnerBacklog& backlog, const Ledger& ledger) {
    const Episode::Peak& peak = episode.peak;
    Finding finding = finding_about(Severity::warning, {&*episode.sample}, ledger);
    finding.count = peak.waiting;
    finding.objects.assign(backlog.waiting.begin(), backlog.waiting.end());
    finding.is_urgent = true;
    finding.moment = peak.time;
    const double span = std::max(seconds(peak.time - episode.began), 0.001);
    const double create_rate = static_cast<double>(peak.created) / span;
    const double release_rate = static_cast<double>(peak.released) / span;
    const Time mean_latency = episode.total_latency / episode.released;
    const std::string work = work_function(ledger.stack(episode.release_stack));

    finding.message = fmt::format("{} releases connections more slowly than it makes them; this is no leak",
                                  owner_text(finding));
    finding.explanation = {fmt::format("for {}, it made {:.1f} a second and released {:.1f}",
                                       duration_text(peak.time - episode.began), create_rate, release_rate),
                           fmt::format("at the peak, {} waited, holding {}",
                                       counted(peak.waiting, "dead connection"), tally_text(peak.held)),
                           fmt::format("from disconnect to release took {} on average, and at most {}",
                                       duration_text(mean_latency), duration_text(episode.max_latency)),
                           backlog.waiting.empty() ? "all were released in the end"
                                                   : fmt::format("{} still wait", backlog.waiting.size())};
    add_details(finding, {{"create_rate", create_rate},
                          {"release_rate", release_rate},
                          {"peak_waiting", integer(peak.waiting)},
                          {"still_waiting", integer(backlog.waiting.size())},
                          {"mean_latency_seconds", seconds(mean_latency)},
                          {"max_latency_seconds", seconds(episode.max_latency)},
                          {"work_function", work.empty() ? Detail() : work}});
    Table& held = finding.tables.emplace_back(Table{"held_at_peak"});
    for (std::size_t kind = 0; kind < resource_count; ++kind) {
      if (peak.held[kind] == 0) continue;
      held.rows.push_back({{"resource", std::string(info(static_cast<Resource>(kind)).id)},
                           {"count", integer(peak.held[kind])}});
    }
    add_stack(finding, "destroyed", work.empty() ? "released in" : "released by the work item " + work,
              episode.release_stack, ledger);
    finding.hint =
        "make new connections wait for pending releases, or make the release quicker; kept up, this can "
        "exhaust memory";
    return finding;
  }

  std::map<NameId, OwnerBacklog> backlogs_;
};

}  // namespace

const RuleEntry release_backlog_rule{
    .id = "release-backlog",
    .levels = "warning",
    .summary = "Releases happen, but cannot keep up",
    .fires =
        "The number of disconnected connections that wait for release reaches a new high in six cycles of "
        "disconnect and connect, and a peak of twelve or more, which is at least what four cycles make. The "
        "finding gives the rates, the peak and "
        "what it held, the latency of a release and the work function that makes it.",
    .spares = "Slow releases that do keep up, one mass disconnect, and an owner that has a `leak`.",
    .in_kernel = make_rule<ReleaseBacklog>,
    .blame = 6,
};

}  // namespace rdmasan
