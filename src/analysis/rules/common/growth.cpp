#include <fmt/core.h>

#include <unordered_map>
#include <utility>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "analysis/support/trend.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

using namespace std::chrono_literals;

// Releases that ended longer than this before the next one, or the exit, were not the final clean-up.
constexpr Time max_clean_up_pause = 10s;
// Rises are only measured at ticks, so the last measurement may be this much older than the clean-up.
constexpr Time max_tick_gap = 1500ms;

// The most that one of a program's sites held while its floor was rising.
struct Peak {
  Trend::Rise rise;
  Time time{};
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::optional<Object> sample;  // the first object that was released after the peak
};

struct Site {
  Trend trend;
  std::uint64_t bytes = 0;
  std::optional<Peak> peak;
  bool rose_until_clean_up = false;  // known once its process has ended
};

// The times of the first and last release since a process last created anything, or paused.
struct FinalReleases {
  Time began{};
  Time last{};
};

class Growth : public Rule {
 public:
  std::uint64_t interests() const override {
    return events<Created, Released, Tick, SettlingBegan, ProcessEnded>();
  }

  void observe(const Event& event, const Ledger& ledger) override {
    if (const auto* created = std::get_if<Created>(&event.what)) {
      on_create(*created, event.time, ledger);
    } else if (const auto* released = std::get_if<Released>(&event.what)) {
      if (const Object* object = ledger.find(released->object)) on_release(*object, event.time, ledger);
    } else if (const auto* ended = std::get_if<ProcessEnded>(&event.what)) {
      on_end(*ended, event.time, ledger);
    } else if (std::holds_alternative<SettlingBegan>(event.what)) {
      settling_ = true;
    } else if (!settling_) {
      advance(event.time, ledger);
    }
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    std::unordered_map<std::uint64_t, Trend::Rise> rising;
    for (const auto& [key, site] : sites_) {
      if (const auto rise = sure_rise(key, site, ledger)) rising.emplace(key, *rise);
    }
    std::vector<const Object*> objects;
    for (auto entry = ledger.objects().begin(); !rising.empty() && entry != ledger.objects().end(); ++entry) {
      const Object& object = entry->second;
      if (rising.contains(key_of(object.process, object.stack, ledger)) &&
          !is_awaiting_release(object, ledger) && !ledger.may_have_lost_release(object))
        objects.push_back(&object);
    }
    auto freed_at_exit = freed_at_exit_;
    for (const Group& group : group_by_site(objects, ledger)) {
      const Trend::Rise& rise = rising.at(key_of(group.front()->process, group.front()->stack, ledger));
      if (group.size() * 2 <= rise.from + rise.to) continue;
      findings.push_back(describe_live(group, rise, ledger));
      // Such a module gains objects as the host meets more peers.
      if (group.front()->domain() == Domain::kernel && serves_background_traffic(findings.back().owner))
        findings.back().severity = Severity::note;
      freed_at_exit.erase(ledger.names().site(group.front()->stack));
    }
    for (const auto& [site, finding] : freed_at_exit) findings.push_back(finding);
  }

 private:
  static std::uint64_t key_of(ProcessId process, StackId stack, const Ledger& ledger) {
    return std::uint64_t{static_cast<std::uint32_t>(process)} << 32 |
           static_cast<std::uint32_t>(ledger.names().site(stack));
  }
  static ProcessId process_of(std::uint64_t key) { return static_cast<ProcessId>(key >> 32); }

  // The objects of a disconnected connection are left to `release-backlog`.
  static bool is_awaiting_release(const Object& object, const Ledger& ledger) {
    const Connection* connection = ledger.connections().of(object);
    return connection != nullptr && connection->cm_id_alive && connection->disconnected;
  }

  // Lost release events would look like a rise too, so a rise counts only if no events were lost during it.
  static std::optional<Trend::Rise> sure_rise(std::uint64_t key, const Site& site, const Ledger& ledger) {
    // A slow clean-up must not make the site seem to have levelled off.
    const auto rise = site.rose_until_clean_up ? site.peak.value().rise : site.trend.rise();
    if (!rise) return std::nullopt;
    const Time end = ledger.ran_until(process_of(key));
    return ledger.lost_events_between(rise->began, end, process_of(key)) ? std::nullopt : rise;
  }

  void on_create(const Created& created, Time now, const Ledger& ledger) {
    final_releases_.erase(created.process);
    if (created.stack == StackId::none) return;
    const std::uint64_t key = key_of(created.process, created.stack, ledger);
    auto entry = sites_.find(key);
    if (entry == sites_.end()) entry = sites_.emplace(key, Site{Trend(now)}).first;
    Site& site = entry->second;
    site.trend.set(site.trend.count() + 1);
    site.bytes += created.bytes + created.unpinned_bytes;
  }

  void on_release(const Object& object, Time now, const Ledger& ledger) {
    const auto entry = sites_.find(key_of(object.process, object.stack, ledger));
    if (entry == sites_.end()) return;
    Site& site = entry->second;
    if (object.domain() == Domain::user) {
      FinalReleases& releases = final_releases_.try_emplace(object.process, FinalReleases{now}).first->second;
      if (now - std::exchange(releases.last, now) > max_clean_up_pause) releases.began = now;
      note_peak(entry->first, site, now, ledger);
      if (site.peak && !site.peak->sample) site.peak->sample = object;
    }
    site.trend.set(site.trend.count() - 1);
    site.bytes -= object.bytes;
  }

  static void note_peak(std::uint64_t key, Site& site, Time now, const Ledger& ledger) {
    if (site.peak && site.trend.count() < site.peak->count && now - site.peak->time <= max_tick_gap) return;
    if (const auto rise = sure_rise(key, site, ledger))
      site.peak =
          Peak{*rise, now, site.trend.count(), site.bytes, site.peak ? site.peak->sample : std::nullopt};
  }

  // Destructors, and an interpreter's exit, free a pile that would have gone on growing. Without them, the
  // kernel may take seconds to clean up, which is no levelling off either.
  void on_end(const ProcessEnded& ended, Time now, const Ledger& ledger) {
    const Time exit_began = now - std::max(Time(), std::min(ended.exit_took, now));
    const auto releases = final_releases_.extract(ended.process);
    const bool has_released = releases && exit_began - releases.mapped().last <= max_clean_up_pause;
    if (!has_released && exit_began == now) return;
    const Time clean_up_began = has_released ? std::min(releases.mapped().began, exit_began) : exit_began;
    for (auto& [key, site] : sites_) {
      if (process_of(key) != ended.process || !site.peak) continue;
      site.rose_until_clean_up = clean_up_began - site.peak->time <= max_tick_gap;
      if (!has_released || !site.rose_until_clean_up || !site.peak->sample) continue;
      freed_at_exit_.try_emplace(ledger.names().site(site.peak->sample->stack),
                                 describe_past(*site.peak, ledger));
    }
  }

  void advance(Time now, const Ledger& ledger) {
    for (auto entry = sites_.begin(); entry != sites_.end();) {
      auto& [key, site] = *entry;
      // The trend stops with its process, or the site would seem to have levelled off.
      const Process* process = ledger.process(process_of(key));
      const bool is_running = process != nullptr && !process->end;
      if (is_running || process_of(key) == ProcessId::none) site.trend.advance(now);
      if (is_running) note_peak(key, site, now, ledger);
      const bool is_forgotten = process == nullptr && process_of(key) != ProcessId::none;
      entry = is_forgotten || (site.trend.count() == 0 && !(site.peak && is_running)) ? sites_.erase(entry)
                                                                                      : std::next(entry);
    }
  }

  static void add_rise(Finding& finding, const Trend::Rise& rise) {
    finding.explanation.push_back(fmt::format("its floor rose from {} to {} in {}, and had not levelled off",
                                              rise.from, rise.to, duration_text(rise.over)));
    add_details(finding,
                {{"floor_from", integer(rise.from)},
                 {"floor_to", integer(rise.to)},
                 {"rate_per_second", static_cast<double>(rise.to - rise.from) / seconds(rise.over)}});
  }

  static Finding describe_live(const Group& group, const Trend::Rise& rise, const Ledger& ledger) {
    Finding finding = finding_about(Severity::warning, group, ledger);
    finding.is_urgent = true;
    finding.message = fmt::format("{} holds {} from one site, and the number keeps rising",
                                  owner_text(finding), objects_text(finding));
    add_rise(finding, rise);
    add_siblings(finding, group, ledger);
    finding.hint = group.front()->domain() == Domain::uverbs
                       ? fmt::format(
                             "`rdmasan watch --pid` shows the process's own stacks; look there for a path "
                             "that misses {}",
                             info(finding.resource).user_release)
                       : fmt::format("look for a path, often a failure's, that misses {}",
                                     release_call(*group.front(), ledger));
    return finding;
  }

  static Finding describe_past(const Peak& peak, const Ledger& ledger) {
    Finding finding = finding_about(Severity::warning, {&peak.sample.value()}, ledger);
    finding.count = peak.count;
    if (peak.bytes > 0) finding.bytes = peak.bytes;
    finding.objects.clear();
    finding.message = fmt::format("{} piled up {} from one site, and released them only as it ended",
                                  owner_text(finding), objects_text(finding));
    add_rise(finding, peak.rise);
    add_site_siblings(finding, peak.sample.value(), ledger);
    finding.hint = "look for a list or cache that keeps them after their use";
    return finding;
  }

  std::unordered_map<std::uint64_t, Site> sites_;
  std::unordered_map<ProcessId, FinalReleases> final_releases_;
  std::map<StackId, Finding> freed_at_exit_;  // by site
  bool settling_ = false;
};

}  // namespace

const RuleEntry growth_rule{
    .id = "growth",
    .levels = "warning, note",
    .summary = "One site's objects keep piling up",
    .fires =
        "The floor of a creation site, which is the lowest number of its live objects in a window of time, "
        "has risen in five windows in a row and by eight or more in all. It must still be rising, or have "
        "been rising until its program began to clean up and ended. Windows run from a second to about an "
        "hour. For IPoIB and SMC, which gain objects as the host meets more peers, it is a note.",
    .spares = "A warm-up that levels off or tails off, a count that only swings, and a backlog that drains.",
    .in_kernel = make_rule<Growth>,
    .in_user = make_rule<Growth>,
    .blame = 4,
    .is_about_leftovers = true,
};

}  // namespace rdmasan
