#include <fmt/core.h>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "analysis/support/fate.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

constexpr std::string_view how_to_prove =
    "for proof, remove the device or unload the module inside the watched command, but only on a test "
    "machine: with a true leak that can hang or crash the kernel";

class StillLive : public Rule {
 public:
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    const Session& session = ledger.session();
    if (!session.settled) return;
    std::vector<const Object*> alive;
    for (const auto& [id, object] : ledger.objects()) {
      if (object.created > session.command_ended.value_or(*session.settled)) continue;
      const Fate fate = fate_of(object, ledger);
      // A watch with no command has no reason to expect that connections end when it does.
      const bool should_have_ended = fate == Fate::in_use && !session.start.argv.empty();
      // `stuck-teardown` already accounts for the objects that wait behind a blocked call.
      if ((should_have_ended || fate == Fate::release_pending || fate == Fate::unproven) &&
          !is_behind_teardown(object, session.start.hang_after, ledger))
        alive.push_back(&object);
    }
    for (const Group& group : group_by_site(alive, ledger)) findings.push_back(describe(group, ledger));
  }

 private:
  static Finding describe(const Group& group, const Ledger& ledger) {
    Finding finding = finding_about(Severity::warning, group, ledger);
    finding.message = fmt::format("{} still holds {}", owner_text(finding), objects_text(finding));
    if (serves_background_traffic(finding.owner)) {
      finding.severity = Severity::note;
      finding.explanation.emplace_back(
          "this module keeps such objects for minutes, for whatever traffic the host has");
      return finding;
    }
    const Object& object = *group.front();
    const Fate fate = fate_of(object, ledger);
    const Connection* connection = ledger.connections().of(object);
    if (fate == Fate::in_use) {
      finding.explanation.emplace_back("a connection that may use it is still up");
      finding.hint = "to get a verdict, disconnect inside the watched command";
    } else if (fate == Fate::release_pending) {
      finding.explanation.push_back(
          connection != nullptr && connection->cm_id_alive && connection->disconnected
              ? fmt::format("its connection was closed {} ago, and has not been released since",
                            duration_text(ledger.now() - *connection->disconnected))
              : "its connection is gone, but releases were still going on when the watch ended");
      finding.hint = fmt::format("a longer --settle tells slow from lost; {}", how_to_prove);
    } else {
      finding.explanation.emplace_back("nothing shows whether it is kept on purpose");
      finding.hint = how_to_prove;
    }
    add_siblings(finding, group, ledger);
    if (fate == Fate::release_pending) add_busy_worker(finding, 0, ledger);
    return finding;
  }
};

}  // namespace

const RuleEntry still_live_rule{
    .id = "still-live",
    .levels = "warning, note",
    .summary = "A resource is left over, with no proof either way",
    .fires =
        "An object that was made during the command is alive after settling, and nothing proves that it is "
        "a leak. For IPoIB and SMC, which keep objects for background traffic, it is a note.",
    .spares =
        "Pool CQs, per-device objects, listeners, and what the RDMA core and drivers made for themselves. A "
        "watch with no command also spares connections that are still up.",
    .in_kernel = make_rule<StillLive>,
    .blame = 5,
};

}  // namespace rdmasan
