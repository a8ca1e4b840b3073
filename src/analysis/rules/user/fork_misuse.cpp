#include <fmt/core.h>

#include "analysis/support/evidence.hpp"
#include "analysis/support/misuses.hpp"

namespace rdmasan {
namespace {

class ForkMisuse : public Misuses {
  bool covers(Misuse misuse) const override { return misuse == Misuse::inherited; }

  bool describe(Finding& finding, const HandleMisused& event, const std::string& verb,
                const std::string& process, const Ledger& /*ledger*/) const override {
    finding.message = fmt::format("a forked child gave {} {} of its parent's", verb, one(event.resource));
    finding.explanation.push_back(
        fmt::format("{} shares the parent's descriptor, so the call acts on the parent's object", process));
    finding.hint =
        "leave the child by _exit or exec, so that no destructor runs; or make the objects after the fork";
    return true;
  }
};

}  // namespace

const RuleEntry fork_misuse_rule{
    .id = "fork-misuse",
    .levels = "error",
    .summary = "A forked child used its parent's object",
    .fires = "A forked child destroys or uses an object that it inherited.",
    .spares =
        "fork and exec, system, a fork before the first verb, and a child that closes its copy of a context "
        "or channel.",
    .in_user = make_rule<ForkMisuse>,
};

}  // namespace rdmasan
