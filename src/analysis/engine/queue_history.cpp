#include "analysis/engine/queue_history.hpp"

namespace rdmasan {
namespace {

constexpr std::size_t max_kept = 1000;  // live QPs, and as many destroyed ones

QueueLedger ledger_of(const QueueCounted& counts, bool destroyed, const Ledger& ledger) {
  const Object& qp = *ledger.find(counts.qp);
  return {ledger.device_name(qp.device), ledger.owner_name(qp), qp.number & 0xffffff, destroyed, counts};
}

}  // namespace

void QueueHistory::observe(const Released& event, const Ledger& ledger) {
  const QueueCounted* counts = ledger.queue(event.object);
  if (counts == nullptr) return;
  destroyed_.push_back(ledger_of(*counts, true, ledger));
  if (destroyed_.size() > max_kept) destroyed_.pop_front();
}

void QueueHistory::conclude(const Ledger& ledger, Report& report) const {
  report.queues.assign(destroyed_.begin(), destroyed_.end());
  for (const auto& [id, counts] : ledger.queues()) {
    if (report.queues.size() < destroyed_.size() + max_kept)
      report.queues.push_back(ledger_of(counts, false, ledger));
  }
}

}  // namespace rdmasan
