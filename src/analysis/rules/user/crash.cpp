#include "analysis/rules/user/crash.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/engine/rule.hpp"
#include "base/text.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {
namespace {

// The program's own exit status already says that it failed, so under `run` this is a note that shows where.
class Crash : public Rule {
 public:
  std::uint64_t interests() const override { return events<ProcessEnded>(); }

  void observe(const Event& event, const Ledger& /*ledger*/) override {
    const auto& ended = std::get<ProcessEnded>(event.what);
    if (ended.crash != StackId::none) ++counts_[{ended.signal, ended.crash}];
  }

  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    for (const auto& [crash, count] : counts_)
      findings.emplace_back(describe_crash(crash.first, ledger.stack(crash.second))).count = count;
  }

 private:
  std::map<std::pair<int, StackId>, std::uint64_t> counts_;
};

}  // namespace

Finding describe_crash(int signal, const Stack& stack) {
  Finding finding{.rule = &crash_rule,
                  .severity = Severity::note,
                  .owner = std::string(crash_owner(stack)),
                  .hint = "gdb, or a core dump, shows the values there",
                  .variant = std::to_string(signal),
                  .details = {{"signal", std::int64_t{signal}}}};
  finding.message = fmt::format("{} died of {}", finding.owner.empty() ? "the program" : finding.owner,
                                signal_text(signal));
  if (!stack.empty()) finding.stacks.push_back({"crashed", "it crashed in", stack, finding.owner});
  return finding;
}

const RuleEntry crash_rule{
    .id = "crash",
    .levels = "error, note",
    .summary = "The program crashed",
    .fires =
        "A process that uses RDMA dies of SIGSEGV, SIGBUS, SIGILL, SIGFPE or SIGABRT. Under `run` that is a "
        "note with the crash's stack. In a sweep it is an error if a process faults, the command dies of a "
        "signal, or the heap's own checks or a sanitizer stop the process in which the call failed.",
    .spares = "In a sweep, an assertion or a call of abort, which is how a program gives up.",
    .in_user = make_rule<Crash>,
    .elsewhere = "sweep",
};

}  // namespace rdmasan
