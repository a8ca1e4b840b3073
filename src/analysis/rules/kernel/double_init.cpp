#include <fmt/core.h>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

class DoubleInit : public Rule {
 public:
  std::uint64_t interests() const override { return events<Reinitialised>(); }

  void observe(const Event& event, const Ledger& ledger) override {
    const auto& again = std::get<Reinitialised>(event.what);
    const Object* qp = ledger.find(again.qp);
    const Span span{qp != nullptr ? qp->created : Time(), event.time};
    const auto [entry, is_new] = sites_.try_emplace(again.stack, Site{again, span});
    if (qp != nullptr && is_new) entry->second.qp_owner = qp->owner;
    entry->second.last_span = span;
    ++entry->second.count;
    entry->second.bytes += again.bytes;
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    for (const auto& [stack, site] : sites_) {
      // If events were lost, a destroy between the two inits may have been among them.
      const auto is_whole = [&](Span span) { return !ledger.lost_events_between(span.first, span.second); };
      if (is_whole(site.first_span) || is_whole(site.last_span)) findings.push_back(describe(site, ledger));
    }
  }

 private:
  using Span = std::pair<Time, Time>;  // from the QP's creation to the second init

  struct Site {
    Reinitialised first;
    Span first_span;
    Span last_span;
    NameId qp_owner{};
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };

  static Finding describe(const Site& site, const Ledger& ledger) {
    const Names& names = ledger.names();
    const NameId caller = names.verbs_caller(site.first.stack);
    Finding finding{.resource = Resource::rw_ctx,
                    .count = site.count,
                    .bytes = site.bytes,
                    .owner = names.text(caller != NameId::none ? caller : site.qp_owner),
                    .devices = {ledger.device_name(site.first.device)},
                    .moment = site.first_span.second};
    finding.message = fmt::format("{} initialised a live rdma_rw_ctx again, {} on {}", owner_text(finding),
                                  counted(site.count, "time"), finding.devices[0]);
    finding.explanation.push_back(
        fmt::format("each time, what the first init had set up was lost: {} in all, and its DMA mapping",
                    size_text(site.bytes)));
    add_stack(finding, "detected", "initialised again in", site.first.stack, ledger);
    add_stack(finding, "first_init", "first initialised in", site.first.first_stack, ledger);
    finding.hint = "on a retry, post the context as it is, or call rdma_rw_ctx_destroy first";
    return finding;
  }

  std::map<StackId, Site> sites_;
};

}  // namespace

const RuleEntry double_init_rule{
    .id = "double-init",
    .levels = "error",
    .summary = "A live rdma_rw_ctx was initialised again",
    .fires =
        "rdma_rw_ctx_init or one of its variants succeeds on a context that has not been destroyed. The "
        "finding gives both stacks and the bytes that were lost.",
    .spares =
        "A retry that posts the same context again, an init after a destroy, and an init after one that "
        "failed.",
    .in_kernel = make_rule<DoubleInit>,
    .explains = {{Symptom::teardown, 1}},
};

}  // namespace rdmasan
