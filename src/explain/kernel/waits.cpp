#include "explain/kernel/waits.hpp"

#include <algorithm>
#include <array>

namespace rdmasan::explain {
namespace {

// rdmasan does not follow these waits, even below a call of RDMA code.
struct ForeignWait {
  std::string_view functions;
  std::string_view explanation;
  std::string_view hint;
};

constexpr std::string_view blocked_tasks =
    "`echo w > /proc/sysrq-trigger` prints the other blocked tasks, one of which may be the cause";

constexpr auto foreign_waits = std::to_array<ForeignWait>({
    {"blk_mq_freeze_queue_wait blk_queue_enter",
     "it waits for the block layer's requests to end, or for their queue to thaw",
     "the `busy` files under /sys/kernel/debug/block list the requests that are still in flight"},
    {"cmd_exec mlx5_cmd_invoke wait_func* mlx4_cmd_wait",
     "it waits for the adapter's firmware to answer a command",
     "look for the driver's lines about a timeout or the adapter's health"},
    {"mutex_lock* rwsem_down_* rtnl_lock",
     "it waits for a lock, so the task that holds that is the one to look at", blocked_tasks},
    {"flush_work* cancel_work_sync drain_workqueue",
     "it waits for a work item, so that worker is the one to look at", blocked_tasks},
});

}  // namespace

void hint_at_wait(Finding& finding, const Reading& reading, const Meaning* meaning) {
  const Stack& stack = reading.stack;
  const auto rdma = std::ranges::find(stack, reading.rdma_frame);
  for (const ForeignWait& wait : foreign_waits) {
    if (std::none_of(stack.begin(), rdma,
                     [&](const Frame& f) { return is_named(f.function, wait.functions); }))
      continue;
    finding.explanation.emplace_back(wait.explanation);
    finding.hint = wait.hint;
    return;
  }
  // `status` sees only the calls of the RDMA core.
  const bool is_in_core = reading.verb && std::ranges::any_of(stack, [](const Frame& f) {
                            return role_of(f) == Role::core && released_by(f.function) != Resource::unknown;
                          });
  if (reading.is_removal || (meaning != nullptr && !meaning->names_holder)) {
    finding.hint = "while it hangs, `rdmasan status` lists what is still held on the device, and by whom";
  } else if (is_in_core && reading.consumer) {
    finding.hint = "while it hangs, `rdmasan status` names the object that it waits for, and its owner";
  } else {
    finding.hint = blocked_tasks;
  }
}

}  // namespace rdmasan::explain
