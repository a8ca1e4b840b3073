#include <fmt/core.h>

#include <unordered_map>

#include "rules/evidence.hpp"
#include "rules/rule.hpp"
#include "rules/trend.hpp"

namespace rdmasan {
namespace {

class Growth : public Rule {
 public:
  std::uint64_t interests() const override { return events<Created, Released, Tick, SettlingBegan>(); }

  void observe(const Event& event, const Ledger& ledger) override {
    if (const auto* created = std::get_if<Created>(&event.what)) {
      step(created->process, created->stack, 1, event.time);
    } else if (const auto* released = std::get_if<Released>(&event.what)) {
      if (const Object* object = ledger.find(released->object))
        step(object->process, object->stack, -1, event.time);
    } else if (std::holds_alternative<SettlingBegan>(event.what)) {
      settling_ = true;
    } else if (!settling_) {
      advance(event.time, ledger);
    }
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    if (ledger.observed().lost_events > 0) return;  // lost releases look the same
    std::unordered_map<std::uint64_t, Trend::Rise> rising;
    for (const auto& [site, trend] : trends_) {
      if (const auto rise = trend.rise()) rising.emplace(site, *rise);
    }
    if (rising.empty()) return;
    std::vector<const Object*> objects;
    for (const auto& [id, object] : ledger.objects()) {
      if (rising.contains(site_of(object.process, object.stack)) && !is_awaiting_release(object, ledger))
        objects.push_back(&object);
    }
    for (const Group& group : group_by_site(objects)) {
      const Trend::Rise& rise = rising.at(site_of(group.front()->process, group.front()->stack));
      if (group.size() * 2 > rise.from + rise.to) findings.push_back(describe(group, rise, ledger));
    }
  }

 private:
  static std::uint64_t site_of(ProcessId process, StackId stack) {
    return std::uint64_t{static_cast<std::uint32_t>(process)} << 32 | static_cast<std::uint32_t>(stack);
  }

  // Those are `release-backlog`'s.
  static bool is_awaiting_release(const Object& object, const Ledger& ledger) {
    const Connection* connection = ledger.connections().of(object);
    return connection != nullptr && connection->cm_id_alive && connection->disconnected;
  }

  void step(ProcessId process, StackId stack, int change, Time now) {
    if (stack == StackId::none) return;
    Trend& trend = trends_.try_emplace(site_of(process, stack), now).first->second;
    trend.set(trend.count() + change);
  }

  void advance(Time now, const Ledger& ledger) {
    for (auto entry = trends_.begin(); entry != trends_.end();) {
      // What stops rising only because its process has ended has not levelled off.
      const bool ended = ledger.process_end(static_cast<ProcessId>(entry->first >> 32)) != nullptr;
      if (!ended) entry->second.advance(now);
      entry = entry->second.count() == 0 ? trends_.erase(entry) : std::next(entry);
    }
  }

  static Finding describe(const Group& group, const Trend::Rise& rise, const Ledger& ledger) {
    Finding finding = finding_about("growth", Severity::warning, group, ledger);
    const double rate = static_cast<double>(rise.to - rise.from) / seconds(rise.over);
    finding.is_urgent = true;
    finding.message = fmt::format("{} holds {} from one site, and the number keeps rising",
                                  owner_text(finding), objects_text(finding));
    finding.explanation.push_back(fmt::format("its floor rose from {} to {} in {}, and had not levelled off",
                                              rise.from, rise.to, duration_text(rise.over)));
    finding.figures.insert(finding.figures.end(), {{"floor_from", static_cast<std::int64_t>(rise.from)},
                                                   {"floor_to", static_cast<std::int64_t>(rise.to)},
                                                   {"rate_per_second", rate}});
    add_siblings(finding, group, ledger);
    finding.hint = fmt::format("look for a path, often a failure's, that misses {}",
                               release_call(finding.resource, ledger));
    return finding;
  }

  std::unordered_map<std::uint64_t, Trend> trends_;
  bool settling_ = false;
};

}  // namespace

extern const RuleEntry growth_rule{
    .id = "growth",
    .where = "kernel, user",
    .levels = "warning",
    .summary = "One site's objects keep piling up",
    .fires =
        "The floor of one creation site's live count has risen in five windows in a row, by eight or more, "
        "and is still "
        "rising. Windows run from a second to about an hour.",
    .spares = "A warm-up that levels off or tails off, a count that only swings, and a backlog that drains.",
    .make = make_rule<Growth>};

}  // namespace rdmasan
