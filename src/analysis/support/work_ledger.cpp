#include "analysis/support/work_ledger.hpp"

#include <fmt/core.h>

namespace rdmasan {

void add_work_ledger(Finding& finding, const QueueCounted& counts) {
  const auto add = [&](std::string_view queue, const WorkCounts& work, std::uint64_t outstanding) {
    finding.explanation.push_back(fmt::format("{}: {} posted, {} completed, {} flushed, {} outstanding",
                                              queue, work.posted, work.completed, work.flushed, outstanding));
  };
  add("sends", counts.sends, counts.outstanding_sends());
  add("receives", counts.receives, counts.outstanding_receives());
  const auto figure = [&](const char* name, std::uint64_t value) {
    finding.details.emplace_back(name, static_cast<std::int64_t>(value));
  };
  figure("posted", counts.sends.posted + counts.receives.posted);
  figure("completed", counts.sends.completed + counts.receives.completed);
  figure("flushed", counts.sends.flushed + counts.receives.flushed);
  figure("outstanding", counts.outstanding_sends() + counts.outstanding_receives());
  figure("outstanding_sends", counts.outstanding_sends());
  figure("outstanding_receives", counts.outstanding_receives());
}

}  // namespace rdmasan
