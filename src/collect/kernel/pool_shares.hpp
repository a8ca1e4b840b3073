#pragma once

#include <map>
#include <vector>

#include "model/ids.hpp"

namespace rdmasan::kernel {

// A share of a pool CQ has no handle: ib_cq_pool_put names only the CQ and a size. This works out which share
// is meant, by following the QP that each was taken for.
class PoolShares {
 public:
  struct Claim {
    ObjectId cq;
    std::uint32_t entries;
    ThreadId thread;
    NameId module;  // the caller's
  };

  void taken(ObjectId share, const Claim& claim);
  // The share that this thread has just taken for the QP, or none.
  ObjectId attach(ObjectId qp, ObjectId cq, ThreadId thread);
  void qp_destroyed(ObjectId qp, ThreadId thread);
  // None for a share that is older than the watch.
  ObjectId returned(const Claim& claim);

 private:
  struct Share {
    ObjectId id;
    Claim claim;  // with the thread that dealt with it last
    ObjectId qp{};
    std::uint64_t touched = 0;
  };

  std::map<ObjectId, std::vector<Share>> by_cq_;
  std::map<ObjectId, ObjectId> cq_of_qp_;
  std::uint64_t clock_ = 0;
};

}  // namespace rdmasan::kernel
