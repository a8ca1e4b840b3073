#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/ledger/ledger.hpp"
#include "model/report.hpp"

namespace rdmasan {

inline constexpr const char* unexplained_timeout =
    "the command had not ended at its --timeout: it either hangs, or needs longer";

// A netlink snapshot is not atomic, so a difference counts only if this many snapshots in a row show it.
inline constexpr int snapshot_rounds = 3;

// Keeps the list of all that a session did not see. The verdict can be `clean` only if that list is empty.
class Coverage {
 public:
  void observe(const Event& event, const Ledger& ledger);
  void conclude(const Ledger& ledger, Report& report) const;

  // Returns what rdmasan could not observe, without the reasons that say how the session or a process ended.
  std::vector<std::string> blind_spots(const Ledger& ledger) const;
  // Returns the objects that the last netlink snapshot lacks, and whose release may be among lost events.
  const std::vector<ObjectId>& vanished_objects() const { return vanished_; }
  // Returns the objects that it lists and the ledger lacks.
  const std::vector<KindSnapshot>& unseen_objects() const { return unseen_; }

  bool wants_another_snapshot() const {
    return rounds_ == 0 || (!differences_.empty() && rounds_ < snapshot_rounds);
  }

 private:
  struct Difference {
    DeviceId device;
    Resource resource;
    bool only_in_ledger;
    std::uint32_t number;
    auto operator<=>(const Difference&) const = default;
  };

  struct Gap {
    bool spoils_verdict = false;
    std::set<std::string> subjects;
  };

  static std::string text_of(const std::string& what, const Gap& gap);
  void on_release(ObjectId id, const Ledger& ledger);
  void compare(const NetlinkSnapshot& snapshot, const Ledger& ledger);

  std::set<Difference> differences_;
  int rounds_ = 0;
  bool saw_judged_objects_ = false, saw_process_objects_ = false;
  std::map<std::string, std::uint64_t> losses_;
  std::optional<Bypassed> bypass_;
  std::map<std::string, Gap> unchecked_;
  std::vector<ObjectId> vanished_;
  std::vector<KindSnapshot> unseen_;
};

}  // namespace rdmasan
