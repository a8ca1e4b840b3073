// The check of `use-after-destroy` in the kernel. The descriptor is in ../common/use_after_destroy.cpp.
#include <fmt/core.h>

#include "analysis/support/evidence.hpp"
#include "analysis/support/misuses.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

class KernelUseAfterDestroy : public Misuses {
  bool covers(Misuse misuse) const override { return misuse == Misuse::destroyed; }

  bool describe(Finding& finding, const HandleMisused& event, const std::string& /*verb*/,
                const std::string& /*process*/, const Ledger& ledger) const override {
    const Stack& use = ledger.stack(event.stack);
    // A lost event may have been the creation of another object at that address.
    if (use.empty() || ledger.lost_events_between({}, finding.moment.value_or(ledger.now()))) return false;
    const bool is_post = event.is_kernel_post;
    const auto caller = std::ranges::find_if(use, [&](const Frame& frame) {
      return !is_core_frame(frame) && !(is_post && frame.module == use.front().module);
    });
    // Drivers make some objects in ways that no probe sees, and one of those may have the address now.
    if (caller == use.end() || caller->module == kernel_image || ledger.is_driver(caller->module))
      return false;
    finding.owner = caller->module;
    for (LabelledStack& stack : finding.stacks) stack.owner = finding.owner;
    finding.message =
        is_post
            ? fmt::format("{} posted work to {} that had been destroyed", finding.owner, one(event.resource))
            : fmt::format("{} destroyed {} a second time", finding.owner, one(event.resource));
    finding.hint =
        is_post ? "stop every path that posts, such as work items and completion handlers, before the destroy"
                : "destroy it on only one of these paths, or clear the pointer after the first";
    if (event.destroyed != StackId::none)
      add_stack(finding, "destroyed", "destroyed in", event.destroyed, ledger);
    return true;
  }
};

}  // namespace

std::unique_ptr<Rule> make_kernel_use_after_destroy() { return make_rule<KernelUseAfterDestroy>(); }

}  // namespace rdmasan
