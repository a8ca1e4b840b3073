#include "collect/kernel/pool_shares.hpp"

#include <algorithm>
#include <tuple>

namespace rdmasan::kernel {

void PoolShares::taken(ObjectId share, const Claim& claim) {
  by_cq_[claim.cq].push_back({.id = share, .claim = claim, .touched = ++clock_});
}

ObjectId PoolShares::attach(ObjectId qp, ObjectId cq, ThreadId thread) {
  const auto entry = by_cq_.find(cq);
  if (entry == by_cq_.end()) return ObjectId::none;
  const auto share = std::find_if(entry->second.rbegin(), entry->second.rend(), [&](const Share& s) {
    return s.qp == ObjectId::none && s.claim.thread == thread;
  });
  if (share == entry->second.rend()) return ObjectId::none;
  share->qp = qp;
  cq_of_qp_[qp] = cq;
  return share->id;
}

void PoolShares::qp_destroyed(ObjectId qp, ThreadId thread) {
  const auto link = cq_of_qp_.extract(qp);
  const auto entry = link ? by_cq_.find(link.mapped()) : by_cq_.end();
  if (entry == by_cq_.end()) return;
  for (Share& share : entry->second) {
    if (share.qp != qp) continue;
    share.claim.thread = thread;
    share.touched = ++clock_;
  }
}

ObjectId PoolShares::returned(const Claim& claim) {
  const auto entry = by_cq_.find(claim.cq);
  if (entry == by_cq_.end()) return ObjectId::none;
  std::vector<Share>& shares = entry->second;
  const auto fit = [&](const Share& share) {
    return std::tuple(share.claim.entries == claim.entries, share.claim.module == claim.module,
                      !cq_of_qp_.contains(share.qp), share.claim.thread == claim.thread, share.touched);
  };
  const auto best = std::ranges::max_element(shares, {}, fit);
  if (best->claim.entries != claim.entries) return ObjectId::none;
  const ObjectId id = best->id;
  shares.erase(best);
  if (shares.empty()) by_cq_.erase(entry);
  return id;
}

}  // namespace rdmasan::kernel
