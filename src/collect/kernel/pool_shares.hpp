#pragma once

#include <map>
#include <vector>

#include "model/ids.hpp"

namespace rdmasan::kernel {

// A share of a pool CQ has no handle: ib_cq_pool_put names only the CQ and a size. This class works out which
// share is being returned, by following the QP that each share was taken for.
class PoolShares {
 public:
  struct Claim {
    ObjectId cq;
    std::uint32_t entries;
    ThreadId thread;
    NameId module;  // the module that made the call
  };

  void taken(ObjectId share, const Claim& claim);
  // Gives a new QP the share of `cq` that this thread has just taken. Returns that share, or none.
  ObjectId attach(ObjectId qp, ObjectId cq, ThreadId thread);
  void qp_destroyed(ObjectId qp, ThreadId thread);
  // Returns the share that fits the claim best, or none if the share must be older than the watch.
  ObjectId returned(const Claim& claim);

 private:
  struct Share {
    ObjectId id;
    Claim claim;  // its thread is the one that took the share, or that later destroyed the QP
    ObjectId qp{};
    std::uint64_t touched = 0;
  };

  std::map<ObjectId, std::vector<Share>> by_cq_;
  std::map<ObjectId, ObjectId> cq_of_qp_;
  std::uint64_t clock_ = 0;
};

}  // namespace rdmasan::kernel
