#include "analysis/rules/common/gained.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/support/evidence.hpp"

namespace rdmasan {
namespace {

class Gained : public Rule {
 public:
  explicit Gained(Since since) : since_(since) {}

  std::uint64_t interests() const override { return events<Released>(); }

  void observe(const Event& event, const Ledger& ledger) override {
    if (event.time < start(ledger)) return;
    const Object* object = ledger.find(std::get<Released>(event.what).object);
    if (object != nullptr && !is_new(*object, ledger)) ++released_older_[group_key(*object, ledger)];
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    std::vector<Finding> gains;
    for (const Group& site : group_all_by_site(ledger)) {
      const auto released = released_older_.find(group_key(*site.front(), ledger));
      const std::int64_t gain =
          std::ranges::count_if(site, [&](const Object* o) { return is_new(*o, ledger); }) -
          (released != released_older_.end() ? released->second : 0);
      if (gain > 0)
        gains.push_back(
            describe({site.end() - gain, site.end()}, static_cast<std::int64_t>(site.size()), ledger));
    }
    std::ranges::stable_sort(gains, [](const Finding& a, const Finding& b) { return a.count > b.count; });
    if (gains.empty()) {
      gains.push_back({.severity = Severity::note,
                       .count = 0,
                       .message = start(ledger) > ledger.now()
                                      ? fmt::format("the trace ends {} before the time given to --since",
                                                    duration_text(start(ledger) - ledger.now()))
                                      : fmt::format("nothing was gained in {}", span_text(ledger))});
    }
    std::move(gains.begin(), gains.end(), std::back_inserter(findings));
  }

 private:
  Time start(const Ledger& ledger) const {
    const auto* moment = std::get_if<WallTime>(&since_);
    return moment != nullptr
               ? std::max(moment->time_since_epoch() - Time(ledger.session().start.wall_clock), Time())
               : std::get<Time>(since_);
  }

  bool is_new(const Object& object, const Ledger& ledger) const {
    return object.created >= start(ledger) && !object.has(trait::preexisting);
  }

  std::string span_text(const Ledger& ledger) const {
    return "the last " + duration_text(ledger.now() - start(ledger));
  }

  Finding describe(const Group& newest, std::int64_t alive, const Ledger& ledger) const {
    Finding finding = finding_about(Severity::note, newest, ledger);
    const std::int64_t before = alive - static_cast<std::int64_t>(newest.size());
    finding.objects.clear();  // keeps the note from being folded under another finding
    finding.moment = start(ledger);
    finding.message =
        fmt::format("{} gained {} in {}", owner_text(finding), objects_text(finding), span_text(ledger));
    finding.explanation.push_back(fmt::format("this site went from {} to {}", before, alive));
    add_details(finding, {{"alive_before", before}, {"alive_now", alive}});
    finding.hint = fmt::format("if the load has not risen as much, look for a path that misses {}",
                               release_call(*newest.front(), ledger));
    return finding;
  }

  Since since_;
  std::map<GroupKey, std::int64_t> released_older_;
};

}  // namespace

std::unique_ptr<Rule> make_gained_rule(Since since) { return std::make_unique<Gained>(since); }

const RuleEntry gained_rule{
    .id = "gained",
    .levels = "note",
    .summary = "A site holds more than it did at a given time",
    .fires =
        "One creation site has more live objects at the end of the trace than at the time given to --since.",
    .spares = "New objects that only took the place of older ones.",
    .elsewhere = "report --since",
};

}  // namespace rdmasan
